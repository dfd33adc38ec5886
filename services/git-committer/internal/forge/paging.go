package forge

import (
	"iter"
)

// maxPageSize is the largest page that GitHub and GitLab return. A Gitea server has its own limit.
const maxPageSize = 100

// pageFetcher fetches one page of a list. Pages are counted from 1.
type pageFetcher[T any] func(page int) (entries []T, hasMore bool, err error)

// entries is an iter.Seq2 of the entries of all pages. It ends after the first error.
func (fetch pageFetcher[T]) entries(yield func(T, error) bool) {
	for page := 1; ; page++ {
		entries, hasMore, err := fetch(page)
		if err != nil {
			var zero T
			yield(zero, err)
			return
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
		if !hasMore || len(entries) == 0 {
			return
		}
	}
}

func fetchAll[T any](fetch pageFetcher[T]) ([]T, error) {
	var entries []T
	for entry, err := range fetch.entries {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (q Query) pageSize() int {
	if q.Limit == 0 {
		return maxPageSize
	}
	return min(q.Limit, maxPageSize)
}

// matches is checked even if the forge has filtered the list, because a forge ignores a filter that it does not know.
func (q Query) matches(entry PullRequest) bool {
	headMatches := q.Head == "" || entry.Head == q.Head
	stateMatches := q.Closed == (entry.State != Open)
	return (q.WithForks || !entry.IsFromFork) && entry.Base == q.Base && headMatches && stateMatches
}

// listPulls implements Forge.List, given how to fetch and convert one forge's pull requests.
func listPulls[T any](query Query, convert func(T) PullRequest, fetch pageFetcher[T]) iter.Seq2[PullRequest, error] {
	return func(yield func(PullRequest, error) bool) {
		// An entry appears twice if an update between two fetches moves it on to the next page.
		seen := map[int]bool{}
		count := 0
		for raw, err := range fetch.entries {
			if err != nil {
				yield(PullRequest{}, wrapError("listing pull requests", err))
				return
			}
			entry := convert(raw)
			if query.matches(entry) && !seen[entry.Number] {
				if !yield(entry, nil) {
					return
				}
			}
			seen[entry.Number] = true
			count++
			if count == query.Limit {
				return
			}
		}
	}
}
