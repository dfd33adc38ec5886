package proof

import (
	"slices"
	"strings"
)

// componentScore returns objectScore for the objects of two renders, with one more demand. If several workloads run one
// image, as a web server and its worker do, then that image does not tell which workload is which.
func componentScore(left, right []*node) func(a, b *node) float64 {
	return func(a, b *node) float64 {
		score := objectScore(a, b)
		if score == 0 || len(containersOf(a)) == 0 || a.id.Name == b.id.Name {
			return score
		}
		isSameComponent := func(first, second *node) bool {
			isImageShared := countRunning(left, first) > 1 || countRunning(right, second) > 1
			return runSameProgram(first, second) && (!isImageShared || haveSameRole(first, second))
		}
		if !anyPair(containersOf(a), containersOf(b), isSameComponent) {
			return 0
		}
		return score
	}
}

// countRunning counts the objects that run the program of a container.
func countRunning(objects []*node, container *node) int {
	count := 0
	for _, object := range objects {
		if anyPair(containersOf(object), []*node{container}, runSameProgram) {
			count++
		}
	}
	return count
}

// haveSameRole reports whether one container's name contains the other's, or both are started in the same way.
func haveSameRole(a, b *node) bool {
	differsIn := func(key string) bool {
		first := a.child(key)
		second := b.child(key)
		if first == nil || second == nil {
			return first != second
		}
		return first.hash != second.hash
	}
	isNamedAlike := strings.Contains(a.key, b.key) || strings.Contains(b.key, a.key)
	return isNamedAlike || !slices.ContainsFunc([]string{"command", "args", "env"}, differsIn)
}
