"""k-means: the estimator with scikit-learn's names, and the steps that it is made of."""

from minigrad.cluster.kmeans import KMeans
from minigrad.cluster.steps import Assignment, assign, kmeans_plusplus, lloyd_step

__all__ = ["Assignment", "KMeans", "assign", "kmeans_plusplus", "lloyd_step"]
