"""The linear discriminant, as normal densities with one covariance."""

import numpy as np
from scipy.stats import multivariate_normal


def normal_scores(alleles, labels, ridge, least):
    means = np.array([alleles[labels == label].mean(axis=0) for label in np.unique(labels)])
    covariance = np.cov((alleles - means[labels]).T, bias=True) + ridge * np.eye(alleles.shape[1])
    densities = np.array([multivariate_normal(mean, covariance).logpdf(alleles) for mean in means])
    return np.logaddexp(densities - densities.max(axis=0), least).T
