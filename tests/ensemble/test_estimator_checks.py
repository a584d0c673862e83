from sklearn.utils.estimator_checks import parametrize_with_checks

from hillfold import ClusterEnsembleClassifier


@parametrize_with_checks([ClusterEnsembleClassifier(), ClusterEnsembleClassifier.paper(3, 3)])
def test_scikit_learn_check(estimator, check):
    check(estimator)
