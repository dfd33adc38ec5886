package search

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	namePattern = regexp.MustCompile(`[\w-]+`)
)

// wordsOf splits a key or a message into words in lower case, without the "s" of a plural.
func wordsOf(text string) []string {
	words := wordPattern.FindAllString(text, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(word), "s")
	}
	return words
}

func wordsOfPath(at path) []string {
	var words []string
	for _, step := range at {
		words = append(words, wordsOf(step.Key)...)
	}
	return words
}

// likeness returns from 0 to 1 how many words two lists share. A word also matches its longer forms.
func likeness(a, b []string) float64 {
	if len(a) == 0 || len(b) == 0 {
		return 0
	}
	return float64(countShared(a, b)+countShared(b, a)) / float64(len(a)+len(b))
}

// shareAmong returns from 0 to 1 how many of some words are among others.
func shareAmong(words, among []string) float64 {
	return float64(countShared(words, among)) / float64(max(len(words), 1))
}

func countShared(words, among []string) int {
	const minStem = 4
	count := 0
	for _, word := range words {
		matches := func(other string) bool {
			isForm := strings.HasPrefix(word, other) || strings.HasPrefix(other, word)
			return word == other || (isForm && min(len(word), len(other)) >= minStem)
		}
		if slices.ContainsFunc(among, matches) {
			count++
		}
	}
	return count
}

// mentions reports whether a message has a key as a whole name.
func mentions(message, name string) bool {
	return slices.Contains(namePattern.FindAllString(message, -1), name)
}

// best returns at most limit items, those with the highest positive score first. Equal items keep their order.
func best[T any](items []T, limit int, score func(T) float64) []T {
	type scored struct {
		item  T
		score float64
	}
	var ranked []scored
	for _, item := range items {
		if points := score(item); points > 0 {
			ranked = append(ranked, scored{item, points})
		}
	}
	slices.SortStableFunc(ranked, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	var top []T
	for _, entry := range ranked[:min(len(ranked), limit)] {
		top = append(top, entry.item)
	}
	return top
}

// points returns a weight if a condition holds, and else 0.
func points(holds bool, weight float64) float64 {
	if holds {
		return weight
	}
	return 0
}
