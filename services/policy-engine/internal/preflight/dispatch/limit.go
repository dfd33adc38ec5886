package dispatch

import (
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// LimitImageLookUps keeps the Scheduler from looking up a render's images anywhere but on the hosts of some sources.
// It is for renders whose values are untrusted. An image on another host counts as one whose registry does not answer.
func (s *Scheduler) LimitImageLookUps(known []*pawlv1.Source) {
	s.imageHosts = map[string]bool{}
	for _, source := range known {
		s.imageHosts[hostOf(source)] = true
	}
}

func (s *Scheduler) mayLookUpImageIn(source *pawlv1.Source) bool {
	return s.imageHosts == nil || s.imageHosts[hostOf(source)]
}

func hostOf(source *pawlv1.Source) string {
	_, withoutScheme, _ := strings.Cut(source.GetAddress(), "://")
	host, _, _ := strings.Cut(withoutScheme, "/")
	return strings.ToLower(host)
}

// UseOthersQueue makes the Scheduler queue its renders for the worker that serves only other people's pull requests.
func (s *Scheduler) UseOthersQueue() { s.usesOthersQueue = true }
