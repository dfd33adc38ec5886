package timeline_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/timeline"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func reach(chart, namespace, name string) []*pawlv1.Reach {
	release := &pawlv1.ReleaseRef{Cluster: "prod", Namespace: namespace, Name: name}
	return []*pawlv1.Reach{{Name: chart, Releases: []*pawlv1.ReleaseRef{release}}}
}

// events are about web/cache and web/queue, which share the chart redis, and jobs/cache, which shares a name.
var events = []*pawlv1.Event{
	{Id: "rollback", Reaches: reach("redis", "web", "cache"), Control: &pawlv1.Control{
		Scope: &pawlv1.Scope{Release: "cache"},
	}},
	{Id: "commits", Commits: []*pawlv1.Commit{
		{Hash: "1", Name: "redis", Reaches: reach("redis", "web", "cache")},
		{Hash: "2", Name: "redis", Reaches: reach("redis", "web", "queue")},
	}},
	{Id: "blocked", Blocked: []*pawlv1.BlockedUpdate{
		{Name: "memcached", Reaches: reach("memcached", "jobs", "cache")},
	}},
	{Id: "failure", Reason: "refused", Reaches: reach("redis", "web", "queue")},
	{Id: "unnamed", Commits: []*pawlv1.Commit{{Name: "memcached", Reaches: reach("memcached", "", "")}}},
	{Id: "all", Control: &pawlv1.Control{}},
}

func TestEachEventBelongsToItsReleases(t *testing.T) {
	release := func(cluster, namespace, name, chart string) timeline.Selector {
		only := timeline.Release{Cluster: cluster, Namespace: namespace, Name: name, Contents: []string{chart}}
		return timeline.OfReleases([]timeline.Release{only})
	}
	for name, test := range map[string]struct {
		selector timeline.Selector
		want     string
	}{
		"the release that was rolled back": {release("prod", "web", "cache", "redis"), "rollback commits1 all"},
		"another of that chart":            {release("prod", "web", "queue", "redis"), "commits2 failure all"},
		"another of that name":             {release("prod", "jobs", "cache", "memcached"), "blocked unnamed all"},
		"in another cluster":               {release("test", "web", "cache", "redis"), "all"},
		"a chart keeps who rolled it back": {timeline.Named("redis"), "rollback commits12 failure all"},
		"a release by its full name":       {timeline.Named("web/queue"), "commits2 failure all"},
	} {
		t.Run(name, func(t *testing.T) {
			var kept []string
			for _, event := range events {
				narrowed := timeline.Narrow(event, test.selector)
				label := narrowed.GetId()
				for _, commit := range narrowed.GetCommits() {
					label += commit.GetHash()
				}
				if narrowed != nil {
					kept = append(kept, label)
				}
			}
			if got := strings.Join(kept, " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
