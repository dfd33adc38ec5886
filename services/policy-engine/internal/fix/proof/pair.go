package proof

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	// minSimilarity is the share of their fields that two parts with different names need in order to be the same part.
	minSimilarity = 0.4
	// maxComparisons bounds the pairs of one list that are compared for similarity. The rest stay without a pair.
	maxComparisons = 40_000
)

// pairing says which node of one render is which node of another. It pairs the children of a node on demand.
type pairing struct {
	from, to          *node
	forward, backward map[*node]*node
	isExpanded        map[*node]bool
}

func newPairing(from, to *node) *pairing {
	return &pairing{
		from:       from,
		to:         to,
		forward:    map[*node]*node{from: to},
		backward:   map[*node]*node{to: from},
		isExpanded: map[*node]bool{},
	}
}

// counterpart takes a node of the first render, and returns the same node in the second render, or nil.
func (p *pairing) counterpart(n *node) *node {
	if n != p.from {
		parent := cmp.Or(n.parent, p.from)
		p.expand(parent, p.counterpart(parent))
	}
	return p.forward[n]
}

// origin takes a node of the second render, and returns the same node in the first render, or nil.
func (p *pairing) origin(n *node) *node {
	if n != p.to {
		parent := cmp.Or(n.parent, p.to)
		p.expand(p.origin(parent), parent)
	}
	return p.backward[n]
}

func (p *pairing) expand(from, to *node) {
	if from == nil || to == nil || p.isExpanded[from] {
		return
	}
	p.isExpanded[from] = true
	for i, other := range pairChildren(from, to) {
		if other != nil {
			p.forward[from.children[i]] = other
			p.backward[other] = from.children[i]
		}
	}
}

// pairChildren returns, for each child of a, the child of b that is the same part, or nil.
func pairChildren(a, b *node) []*node {
	m := &matcher{left: a.children, right: b.children, pairs: make([]*node, len(a.children)), isTaken: map[*node]bool{}}
	if a.shape != b.shape {
		return m.pairs
	}
	switch a.shape {
	case renderShape:
		pairEqual(m, func(n *node) uint64 { return n.hash })
		pairEqual(m, func(n *node) string { return n.id.Group + " " + n.id.String() })
		m.pairBest(componentScore(m.left, m.right))
	case listShape:
		pairEqual(m, func(n *node) uint64 { return n.hash })
		m.pairBest(sameNameScore)
		m.pairBest(itemScore)
	default:
		pairEqual(m, func(n *node) string { return n.key })
	}
	return m.pairs
}

// matcher pairs two lists of nodes in several passes, each of which takes only what is left.
type matcher struct {
	left, right []*node
	pairs       []*node
	isTaken     map[*node]bool
}

func pairEqual[K comparable](m *matcher, identity func(*node) K) {
	free := map[K][]*node{}
	for _, other := range m.right {
		if !m.isTaken[other] {
			free[identity(other)] = append(free[identity(other)], other)
		}
	}
	for i, n := range m.left {
		if others := free[identity(n)]; m.pairs[i] == nil && len(others) > 0 {
			m.pairs[i] = others[0]
			m.isTaken[others[0]] = true
			free[identity(n)] = others[1:]
		}
	}
}

// pairBest makes the pairs with the highest scores first. A score of 0 rules a pair out.
func (m *matcher) pairBest(score func(a, b *node) float64) {
	type scored struct {
		index int
		other *node
		score float64
	}
	free := slices.DeleteFunc(slices.Clone(m.right), func(other *node) bool { return m.isTaken[other] })
	var candidates []scored
	comparisons := 0
	for i, n := range m.left {
		if m.pairs[i] != nil || comparisons > maxComparisons {
			continue
		}
		comparisons += len(free)
		for _, other := range free {
			if points := score(n, other); points > 0 {
				candidates = append(candidates, scored{index: i, other: other, score: points})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	for _, candidate := range candidates {
		if m.pairs[candidate.index] == nil && !m.isTaken[candidate.other] {
			m.pairs[candidate.index] = candidate.other
			m.isTaken[candidate.other] = true
		}
	}
}

func sameNameScore(a, b *node) float64 {
	if a.key == "" || a.key != b.key {
		return 0
	}
	return 1 + similarity(a, b)
}

// renamableLists has the lists in which an item's name matters only to other parts of the render.
var renamableLists = []string{"ports", "volumes", "volumeMounts"}

// itemScore rates two items of a list that have different names, or none.
func itemScore(a, b *node) float64 {
	hasNoName := a.key == "" && b.key == ""
	score := similarity(a, b)
	switch {
	case a.shape == scalarShape || a.shape != b.shape:
		return 0
	case a.isContainer() && runSameProgram(a, b):
		return 1 + score
	case a.isContainer():
		return 0
	case hasNoName && len(a.parent.children) == 1 && len(b.parent.children) == 1:
		return 1
	case (hasNoName || slices.Contains(renamableLists, a.parent.key)) && score >= minSimilarity:
		return score
	}
	return 0
}

// runSameProgram reports whether two containers have one name, or run one image from any registry.
func runSameProgram(a, b *node) bool {
	program := func(container *node) string {
		if repository := container.child("image").child("repository"); repository != nil {
			return path.Base(repository.text)
		}
		return container.key
	}
	return a.key == b.key || program(a) == program(b)
}

// objectScore rates two objects that have different names, or that are different kinds of workload.
func objectScore(a, b *node) float64 {
	if a.id.Kind == "CustomResourceDefinition" || b.id.Kind == "CustomResourceDefinition" {
		return 0
	}
	score := 1 + similarity(a, b) + nameSimilarity(a.id.Name, b.id.Name)
	first := containersOf(a)
	second := containersOf(b)
	isSame := false
	switch {
	case len(first) > 0 && len(second) > 0:
		// Unrelated workloads share most of their fields, so only their containers tell them apart.
		isSameSort := a.id.Kind == b.id.Kind || isLongRunning(a) && isLongRunning(b)
		isSame = isSameSort && anyPair(first, second, runSameProgram)
	case a.id.Kind != b.id.Kind || a.id.Group != b.id.Group:
	case a.id.Kind == "Service":
		isSame = anyPair(itemsAt(a, "spec", "ports"), itemsAt(b, "spec", "ports"), isSamePort)
	case a.child("data") != nil:
		isSame = anyPair(itemsAt(a, "data"), itemsAt(b, "data"), func(x, y *node) bool { return x.key == y.key })
	default:
		isSame = similarity(a, b) >= minSimilarity
	}
	if !isSame {
		return 0
	}
	return score
}

func isLongRunning(workload *node) bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, workload.id.Kind)
}

func containersOf(object *node) []*node {
	return slices.Concat(
		itemsAt(object, "spec", "containers"),
		itemsAt(object, "spec", "template", "spec", "containers"),
		itemsAt(object, "spec", "jobTemplate", "spec", "template", "spec", "containers"),
	)
}

func isSamePort(a, b *node) bool {
	first := a.child("port")
	second := b.child("port")
	return a.key != "" && a.key == b.key || first != nil && second != nil && first.text == second.text
}

func itemsAt(n *node, keys ...string) []*node {
	for _, key := range keys {
		n = n.child(key)
	}
	if n == nil {
		return nil
	}
	return n.children
}

func anyPair(left, right []*node, test func(a, b *node) bool) bool {
	return slices.ContainsFunc(left, func(a *node) bool {
		return slices.ContainsFunc(right, func(b *node) bool { return test(a, b) })
	})
}

// similarity returns the share of their fields that two nodes have in common. It ignores an object's metadata.
func similarity(a, b *node) float64 {
	return overlap(a.allFeatures(), b.allFeatures())
}

func nameSimilarity(a, b string) float64 {
	words := func(name string) map[string]int {
		counts := map[string]int{}
		for word := range strings.SplitSeq(name, "-") {
			counts[word]++
		}
		return counts
	}
	return overlap(words(a), words(b))
}

// overlap is 1 for equal counts, and 0 for counts that have nothing in common.
func overlap(a, b map[string]int) float64 {
	shared := 0
	total := 0
	for feature, count := range a {
		shared += min(count, b[feature])
		total += count
	}
	for _, count := range b {
		total += count
	}
	if total == 0 {
		return 1
	}
	return 2 * float64(shared) / float64(total)
}

func (n *node) allFeatures() map[string]int {
	if n.features != nil {
		return n.features
	}
	n.features = map[string]int{}
	for _, child := range n.children {
		if n.isObject() && (child.key == "metadata" || child.key == "kind") {
			continue
		}
		for field := range child.fields() {
			n.features[child.key+" "+field.key+"="+field.text]++
		}
	}
	if n.shape == scalarShape {
		n.features[n.text]++
	}
	return n.features
}

// rename is an object's name in two renders.
type rename struct{ old, new string }

func renamesIn(pairs *pairing) []rename {
	var renames []rename
	for _, object := range pairs.from.children {
		other := pairs.counterpart(object)
		if other == nil || other.id.Name == object.id.Name {
			continue
		}
		if found := (rename{old: object.id.Name, new: other.id.Name}); !slices.Contains(renames, found) {
			renames = append(renames, found)
		}
	}
	return renames
}

// apply replaces each mention of the old name that is no part of a longer name.
func (r rename) apply(text string) string {
	index := indexOfWord(text, r.old, func(b byte) bool { return isAlphanumeric(b) || b == '-' })
	if index < 0 {
		return text
	}
	return text[:index] + r.new + r.apply(text[index+len(r.old):])
}
