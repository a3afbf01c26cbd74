"""The particle filter in plain Python: the tests' reference, and the benchmark's baseline.

It shares no code with the package. A tree is None (a leaf) or (feature, cut, low, high).
"""

import random
from math import exp, inf, lgamma, log


class PlainFilter:
    def __init__(self, binary, n_particles, *, seed=0, instruction=None, **values):
        self.binary, self.instruction = list(binary), instruction
        self.a = values.get("leaf_prior", 1.0)
        self.alpha, self.beta = values.get("split_alpha", 0.95), values.get("split_beta", 1.0)
        self.bias = values.get("instruction_bias", 0.9)
        self.retention = 1 - values.get("forgetting", 0.0)
        self.random = random.Random(seed)
        self.counts = {}  # stimulus -> [zeros, ones]
        self.whole = ((0.0, 1.0),) * len(self.binary)
        self.trees = [self.draw(self.whole, 0) for _ in range(n_particles)]
        self.weights = [1.0] * n_particles

    def available(self, box):
        return [j for j, side in enumerate(box) if not self.binary[j] or side == (0.0, 1.0)]

    def p_split(self, box, depth):
        return self.alpha / (1 + depth) ** self.beta if self.available(box) else 0.0

    def p_feature(self, feature, box, depth):
        if depth == 0 and self.instruction is not None:
            return self.bias if feature == self.instruction else (1 - self.bias) / (len(box) - 1)
        return 1 / len(self.available(box))

    def draw_rule(self, box, depth):
        features = self.available(box)
        chances = [self.p_feature(feature, box, depth) for feature in features]
        [feature] = self.random.choices(features, chances)
        return feature, 0.5 if self.binary[feature] else self.random.uniform(*box[feature])

    @staticmethod
    def halves(box, feature, cut):
        low, high = box[feature]
        before, after = box[:feature], box[feature + 1 :]
        return (*before, (low, cut), *after), (*before, (cut, high), *after)

    def draw(self, box, depth):
        if self.random.random() >= self.p_split(box, depth):
            return None
        rule = self.draw_rule(box, depth)
        return (*rule, *(self.draw(half, depth + 1) for half in self.halves(box, *rule)))

    def tally(self, stimuli):
        return sum(self.counts[x][0] for x in stimuli), sum(self.counts[x][1] for x in stimuli)

    def log_score(self, tree, box, depth, stimuli, top=True):
        """Log prior x likelihood of a subtree, without the rule at its top."""
        if tree is None:
            zeros, ones = self.tally(stimuli)
            a = self.a
            evidence = lgamma(zeros + a) + lgamma(ones + a) - lgamma(zeros + ones + 2 * a)
            return log(1 - self.p_split(box, depth)) + evidence + lgamma(2 * a) - 2 * lgamma(a)
        feature, cut, low_tree, high_tree = tree
        low, high = box[feature]
        if not low < cut < high:
            return -inf
        total = log(self.p_split(box, depth))
        if not top:
            total += log(self.p_feature(feature, box, depth))
            total -= log(high - low)
        low_box, high_box = self.halves(box, feature, cut)
        below = [x for x in stimuli if x[feature] <= cut]
        above = [x for x in stimuli if x[feature] > cut]
        total += self.log_score(low_tree, low_box, depth + 1, below, False)
        return total + self.log_score(high_tree, high_box, depth + 1, above, False)

    def paths(self, tree, leaves, path=()):
        if tree is None:
            return [path] if leaves else []
        below = self.paths(tree[2], leaves, (*path, 0)) + self.paths(tree[3], leaves, (*path, 1))
        return below if leaves else [path, *below]

    def graft(self, tree, path, subtree):
        if not path:
            return subtree
        children = list(tree[2:])
        children[path[0]] = self.graft(children[path[0]], path[1:], subtree)
        return (*tree[:2], *children)

    def move(self, tree):
        kind = self.random.choice(("grow", "prune", "change"))
        paths = self.paths(tree, leaves=kind == "grow")
        if not paths:
            return tree
        path = self.random.choice(paths)
        old, box, stimuli = tree, self.whole, list(self.counts)
        for side in path:
            stimuli = [x for x in stimuli if (x[old[0]] > old[1]) == side]
            box, old = self.halves(box, *old[:2])[side], old[2 + side]
        if kind == "prune":
            if old[2:] != (None, None):
                return tree
            new = None
        elif not self.available(box):
            return tree
        else:
            rule = self.draw_rule(box, len(path))
            children = (None, None) if kind == "grow" else old[2:]
            arbitrary = kind == "change" and (rule[0] != old[0] or self.binary[rule[0]])
            if arbitrary and self.random.random() < 0.5:
                children = children[::-1]
            new = (*rule, *children)
        gain = self.log_score(new, box, len(path), stimuli)
        gain -= self.log_score(old, box, len(path), stimuli)
        return self.graft(tree, path, new) if self.random.random() < exp(min(gain, 0)) else tree

    def belief(self, tree, stimulus):
        stimuli = self.counts
        while tree is not None:
            feature, cut = tree[:2]
            side = stimulus[feature] > cut
            stimuli = [x for x in stimuli if (x[feature] > cut) == side]
            tree = tree[2 + side]
        zeros, ones = self.tally(stimuli)
        return (ones + self.a) / (zeros + ones + 2 * self.a)

    def instruct(self, feature):
        def root_chances():
            return [self.p_feature(tree[0], self.whole, 0) if tree else 1 for tree in self.trees]

        before = root_chances()
        self.instruction = feature
        ratios = [new / old for new, old in zip(root_chances(), before, strict=True)]
        self.weights = [w * ratio for w, ratio in zip(self.weights, ratios, strict=True)]

    def trial(self, stimulus, label, n_moves=1):
        """The probability of label 1 before feedback; then learn, unless `label` is None."""
        beliefs = [self.belief(tree, stimulus) for tree in self.trees]
        pairs = list(zip(self.weights, beliefs, strict=True))
        prediction = sum(w * p for w, p in pairs) / sum(self.weights)
        if label is not None:
            self.counts = {x: [n * self.retention for n in own] for x, own in self.counts.items()}
            self.counts.setdefault(stimulus, [0, 0])[label] += 1
            weights = [w * (p if label else 1 - p) for w, p in pairs]
            self.trees = self.random.choices(self.trees, weights, k=len(self.trees))
            self.weights = [1.0] * len(self.trees)
            for _ in range(n_moves):
                self.trees = [self.move(tree) for tree in self.trees]
        return prediction


def plain_predictions(problem, n_particles, **options):
    """One learner's probability of label 1 on each trial of a `Problem`."""
    instructions = [None if feature < 0 else int(feature) for feature in problem.instruction]
    learner = PlainFilter(
        problem.n_values == 2, n_particles, instruction=instructions[0], **options
    )
    stimuli = [tuple(row) for row in problem.stimuli.tolist()]
    predictions = []
    for stimulus, label, told in zip(problem.stimulus, problem.label, instructions, strict=True):
        if told != learner.instruction:
            learner.instruct(told)
        predictions.append(learner.trial(stimuli[stimulus], None if label < 0 else int(label)))
    return predictions
