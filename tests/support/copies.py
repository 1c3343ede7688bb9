"""The ways in which a user copies an object."""

import copy
import pickle


def pickled(original):
    return pickle.loads(pickle.dumps(original))


COPIERS = [copy.copy, copy.deepcopy, pickled]
