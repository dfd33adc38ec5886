package renames_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// parseFleet reads releases that are written as CLUSTER/NAME/CHART.
func parseFleet(written string) []*pawlv1.ReleaseRef {
	return lists.Map(strings.Fields(written), func(release string) *pawlv1.ReleaseRef {
		parts := strings.Split(release, "/")
		return &pawlv1.ReleaseRef{Cluster: parts[0], Namespace: "web", Name: parts[1], Chart: parts[2]}
	})
}

// heldObjects returns what a suspension holds besides its scope, as a sorted list of CLUSTER/NAME.
func heldObjects(scope *pawlv1.Scope, baseline *pawlv1.Baseline, now string) string {
	var names []string
	for o := range renames.Follow(scope, baseline, parseFleet(now)) {
		names = append(names, o.Cluster+"/"+o.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFollow(t *testing.T) {
	const (
		staging = "staging/store/app "
		prod    = "prod/shop/app prod/blog/app prod/db/sql "
	)
	cluster := &pawlv1.Scope{Cluster: "prod"}
	release := &pawlv1.Scope{Cluster: "prod", Release: "shop"}
	for name, c := range map[string]struct {
		scope     *pawlv1.Scope
		now, want string
	}{
		"a cluster is added": {
			scope: cluster,
			now:   staging + prod + "edge/shop/app",
			want:  "",
		},
		"a cluster is deleted": {
			scope: cluster,
			now:   staging,
			want:  "",
		},
		"a cluster is renamed": {
			scope: cluster,
			now:   staging + "staging/new/app live/shop/app live/db/sql",
			want:  "live/db live/shop",
		},
		"a cluster is split": {
			scope: cluster,
			now:   staging + "prod/shop/app prod/blog/app data/db/sql",
			want:  "data/db",
		},
		"a cluster is merged": {
			scope: cluster,
			now:   staging + "staging/db/sql",
			want:  "staging/db staging/store",
		},
		"a cluster is copied": {
			scope: cluster,
			now:   staging + prod + "live/shop/app live/db/sql",
			want:  "live/db live/shop",
		},
		"a release is added": {
			scope: release,
			now:   staging + prod + "prod/wiki/wiki prod/db2/sql staging/till/app",
			want:  "",
		},
		"a release is copied": {
			scope: release,
			now:   staging + prod + "prod/till/app",
			want:  "prod/till",
		},
		"its cluster is copied": {
			scope: release,
			now:   staging + prod + "live/shop/app live/blog/app",
			want:  "live/shop",
		},
		"a release is deleted": {
			scope: release,
			now:   staging + "prod/blog/app prod/db/sql prod/db2/sql",
			want:  "",
		},
		"a release takes staging's name": {
			scope: release,
			now:   staging + "prod/store/app prod/blog/app prod/db/sql",
			want:  "prod/store",
		},
		"its chart is renamed too": {
			scope: release,
			now:   staging + "prod/till/till prod/blog/app prod/db/sql",
			want:  "prod/till",
		},
		"its cluster is renamed": {
			scope: release,
			now:   staging + "live/shop/app live/blog/app live/db/sql",
			want:  "live/shop",
		},
		"both are renamed": {
			scope: release,
			now:   staging + "live/till/app live/blog/app live/db/sql",
			want:  "live/till",
		},
	} {
		t.Run(name, func(t *testing.T) {
			baseline := renames.NewBaseline(c.scope, parseFleet(staging+prod))
			if got := heldObjects(c.scope, baseline, c.now); got != c.want {
				t.Errorf("the suspension holds %q, want %q", got, c.want)
			}
		})
	}
}

func TestALostSuspensionHoldsWhateverItCouldBeFor(t *testing.T) {
	const now = "staging/shop/app live/shop/app"
	for name, c := range map[string]struct {
		scope *pawlv1.Scope
		want  string
	}{
		"the cluster is gone":    {&pawlv1.Scope{Cluster: "prod"}, "live/shop staging/shop"},
		"the release is gone":    {&pawlv1.Scope{Cluster: "live", Release: "cart"}, "live/shop"},
		"the cluster is present": {&pawlv1.Scope{Cluster: "live"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := heldObjects(c.scope, &pawlv1.Baseline{Lost: true}, now); got != c.want {
				t.Errorf("the suspension holds %q, want %q", got, c.want)
			}
		})
	}
}
