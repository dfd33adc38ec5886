package forge

import (
	"cmp"
	"iter"
)

// pageSize is the most that GitHub and GitLab give. Gitea gives what it will.
const pageSize = 100

// pager fetches one page, counted from 1.
type pager[T any] func(page int) (entries []T, hasMore bool, err error)

func (fetch pager[T]) each(yield func(T, error) bool) {
	for page := 1; ; page++ {
		entries, hasMore, err := fetch(page)
		if err != nil {
			var none T
			yield(none, err)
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

func all[T any](fetch pager[T]) ([]T, error) {
	var entries []T
	for entry, err := range fetch.each {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// listed is a request with what decides whether it fits a query.
type listed struct {
	Request
	isFork bool
}

func (q Query) pageSize() int { return min(cmp.Or(q.Limit, pageSize), pageSize) }

// fits is asked even where the forge has filtered, since one that does not understand a filter ignores it.
func (q Query) fits(entry listed) bool {
	return !entry.isFork && entry.Base == q.Base && (q.Head == "" || entry.Head == q.Head) && q.Closed == (entry.State != Open)
}

func list[T any](query Query, convert func(T) listed, fetch pager[T]) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		// An update between two pages pushes an entry from one on to the next.
		seen := map[int]bool{}
		count := 0
		for raw, err := range fetch.each {
			if err != nil {
				yield(Request{}, failure("listing pull requests", err))
				return
			}
			entry := convert(raw)
			if query.fits(entry) && !seen[entry.Number] && !yield(entry.Request, nil) {
				return
			}
			seen[entry.Number] = true
			count++
			if count == query.Limit {
				return
			}
		}
	}
}
