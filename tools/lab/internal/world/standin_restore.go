package world

// Restore fills a forge that was made with no files. The branches come from a git bundle, and the requests, oldest
// first, from another forge's Requests.
func (s *StandIn) Restore(bundle string, requests []PullRequest) {
	s.t.Helper()
	s.Git("fetch", "--quiet", bundle, "refs/heads/*:refs/heads/*")
	s.act(func() error {
		for _, request := range requests {
			s.pulls = append(s.pulls, &pull{PullRequest: request, base: "main", updated: s.next()})
		}
		return nil
	})
}
