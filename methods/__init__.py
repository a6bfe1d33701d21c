"""The methods of local ancestry inference, behind one protocol."""
