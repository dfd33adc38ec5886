package renames_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// fleet reads releases that are written as CLUSTER/NAME/CHART.
func fleet(written string) []*pawlv1.ReleaseRef {
	return lists.Map(strings.Fields(written), func(release string) *pawlv1.ReleaseRef {
		parts := strings.Split(release, "/")
		return &pawlv1.ReleaseRef{Cluster: parts[0], Namespace: "web", Name: parts[1], Chart: parts[2]}
	})
}

func held(scope *pawlv1.Scope, baseline *pawlv1.Baseline, now string) string {
	var names []string
	for o := range renames.Follow(scope, baseline, fleet(now)) {
		names = append(names, o.Cluster+"/"+o.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFollow(t *testing.T) {
	const staging, prod = "staging/store/app ", "prod/shop/app prod/blog/app prod/db/sql "
	cluster := &pawlv1.Scope{Cluster: "prod"}
	release := &pawlv1.Scope{Cluster: "prod", Release: "shop"}
	for name, c := range map[string]struct {
		scope     *pawlv1.Scope
		now, want string
	}{
		"a cluster is added":             {cluster, staging + prod + "edge/shop/app", ""},
		"a cluster is deleted":           {cluster, staging, ""},
		"a cluster is renamed":           {cluster, staging + "staging/new/app live/shop/app live/db/sql", "live/db live/shop"},
		"a cluster is split":             {cluster, staging + "prod/shop/app prod/blog/app data/db/sql", "data/db"},
		"a cluster is merged":            {cluster, staging + "staging/db/sql", "staging/db staging/store"},
		"a cluster is copied":            {cluster, staging + prod + "live/shop/app live/db/sql", "live/db live/shop"},
		"a release is added":             {release, staging + prod + "prod/wiki/wiki prod/db2/sql staging/till/app", ""},
		"a release is copied":            {release, staging + prod + "prod/till/app", "prod/till"},
		"its cluster is copied":          {release, staging + prod + "live/shop/app live/blog/app", "live/shop"},
		"a release is deleted":           {release, staging + "prod/blog/app prod/db/sql prod/db2/sql", ""},
		"a release takes staging's name": {release, staging + "prod/store/app prod/blog/app prod/db/sql", "prod/store"},
		"its chart is renamed too":       {release, staging + "prod/till/till prod/blog/app prod/db/sql", "prod/till"},
		"its cluster is renamed":         {release, staging + "live/shop/app live/blog/app live/db/sql", "live/shop"},
		"both are renamed":               {release, staging + "live/till/app live/blog/app live/db/sql", "live/till"},
	} {
		if got := held(c.scope, renames.NewBaseline(c.scope, fleet(staging+prod)), c.now); got != c.want {
			t.Errorf("%s: it holds %q, want %q", name, got, c.want)
		}
	}
}

func TestALostSuspensionHoldsWhateverItCouldBeFor(t *testing.T) {
	const now = "staging/shop/app live/shop/app"
	for want, scope := range map[string]*pawlv1.Scope{
		"live/shop staging/shop": {Cluster: "prod"},
		"live/shop":              {Cluster: "live", Release: "cart"},
		"":                       {Cluster: "live"},
	} {
		if got := held(scope, &pawlv1.Baseline{Lost: true}, now); got != want {
			t.Errorf("%v holds %q, want %q", scope, got, want)
		}
	}
}
