"""The search's costs. It tries the cheapest edit first, and stops at one that works."""

# An edit starts from a tier, by how often people make the mistake that it undoes.
TELLTALE = 0.5  # hardly anything else looks like it, as with a stale weight
COMMON = 1.0
OCCASIONAL = 1.3
UNCOMMON = 1.5
OTHER_FORMULA = 1.6  # after every slip that has a name
RARE = 2.0
REMOTE = 2.5
DERIVED = 3.6  # the whole rule anew

# Steps up or down, for a spelling or a place that is less natural or more.
TIE, SLIGHT, SMALL, MEDIUM, LARGE = 0.05, 0.1, 0.2, 0.3, 0.4
LIKELY_WORD = 0.9  # a factor that costs more is tried last

# The parts of a scale, which decide between `2`, `len(x)` and `x.shape[0]`.
WRITTEN_SIZE, TWO, UNWRITTEN_SIZE, EXTRA_FACTOR = 0.03, 0.08, 0.12, 0.15
SIZE_OF_THE_LOSS = 0.04  # written in another function, such as the forward pass
LONG_LITERAL = 0.7  # a number that the loss computed, and that nobody would write
TIMES_A_SIZE = 1.2  # that only undoes a mean or a division, which is the place to edit

# Evidence from the watched run.
STRONG_HINT = 0.9  # the most that hints can take off
SAME_PATTERN = 0.75  # off an edit that makes a statement like its neighbours
MISNAMED = 0.5  # a variable called dz does not hold the δ of z
AFTER_THE_FAULT = 0.55  # the site comes after the first value that is off by a factor
OTHER_SIZES = 0.5  # the edit fails at other sizes
UNSEEN_FACTOR = 1.0  # the true graph never multiplies by it
BYSTANDER = 2.0  # the site also feeds a right gradient
INHERITED = 0.15  # other classes run the site too
ONLY_SOME = 0.5  # it feeds only some of the wrong ones
PROVEN_RIGHT = 2.0  # the site computes a true value of the forward pass
UNPROMISING = 2.5  # a speculative edit gives no true value
UNSURE = 1.0  # it only makes a later value a true one
BLIND = 1.6  # only a run of the whole program can tell what it does
DEAR = 0.5  # to think up such edits takes much work

PER_WRONG_GRADIENT = 0.3  # that an edit leaves
