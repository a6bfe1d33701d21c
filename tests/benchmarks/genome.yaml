description: Four small populations on the human map, so that a whole genome simulates quickly.
time_units: generations
demes:
  - {name: root, epochs: [{start_size: 400, end_time: 40}]}
  - {name: A, ancestors: [root], epochs: [{start_size: 400}]}
  - {name: B, ancestors: [root], epochs: [{start_size: 400}]}
  - {name: C, ancestors: [root], epochs: [{start_size: 400}]}
  - {name: D, ancestors: [root], epochs: [{start_size: 400}]}
metadata: {laibench: {map: GRCh37, sites_per_genome: 300000}}
