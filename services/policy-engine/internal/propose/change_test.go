package propose_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestUpdatesAreBatchedIntoCommits(t *testing.T) {
	withCart := func(shopAnnotation, cartAnnotation string) *decidetest.Fixture {
		return decidetest.Shop("chart=~1.4", shopAnnotation).
			AddPin("prod", "cart", "1.0.0", "chart=*", cartAnnotation).
			Publish("cart", "1.0.0 1.0.1")
	}
	cases := map[string]struct {
		fixture *decidetest.Fixture
		commits int
		// group is the group that both updates name.
		group string
	}{
		"two charts get a commit each": {
			fixture: withCart(noEffect, noEffect),
			commits: 2,
		},
		"a group shares a commit": {
			fixture: withCart("group=web", "group=web"),
			commits: 1,
			group:   "web",
		},
		"the same target in two clusters shares a commit": {
			fixture: decidetest.Shop("chart=~1.4").AddPin("staging", "shop", "1.4.8", "chart=~1.4"),
			commits: 1,
		},
		"different targets of one application share a commit": {
			fixture: decidetest.Shop("chart=~1.4").AddPin("staging", "shop", "1.4.2", "chart=*"),
			commits: 1,
		},
		"a chart and its image share a commit": {
			fixture: decidetest.Shop("chart=~1.4").AddImage("api", "1.0", "1.0 1.1", "images=minor"),
			commits: 1,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.fixture.Plan()
			groups := lists.Map(result.Change.GetUpdates(), (*pawlv1.Update).GetGroup)
			if want := []string{c.group, c.group}; !slices.Equal(groups, want) {
				t.Errorf("the updates have the groups %q, want %q", groups, want)
			}
			if commits := decidetest.CountCommits(result); commits != c.commits {
				t.Errorf("got %d commits, want %d", commits, c.commits)
			}
		})
	}
}

// pinnedInFiles returns a fleet in which only the shop in prod is due. Each pin is in a file of its own.
func pinnedInFiles(annotations ...string) *decidetest.Fixture {
	f := decidetest.Shop(append(annotations, "chart=~1.4")...).
		AddPin("staging", "shop", "1.4.9", "chart=~1.4").
		AddPin("prod", "cart", "1.0.0")
	for i, path := range []string{"prod/shop.yaml", "staging/shop.yaml", "prod/cart.yaml"} {
		pin := f.Inventory.GetPins()[i]
		pin.Location = problem.At(path, 12)
		pin.Version.Location = pin.GetLocation()
		release := f.Inventory.GetReleases()[i]
		release.Lineage = release.GetName()
		pin.ObjectNames = []string{release.GetName()}
		f.Inventory.Files = append(f.Inventory.Files, &pawlv1.FileState{Path: path, Blob: "blob of " + path})
	}
	return f
}

func TestPreconditions(t *testing.T) {
	t.Run("files cover the same release in every cluster, and no other release", func(t *testing.T) {
		f := pinnedInFiles()
		f.Pin.DependsOn = []string{"prod/variables.yaml"}
		f.Inventory.Structure = []string{"clusters.yaml"}

		got := map[string]string{}
		for _, file := range f.Plan().Change.GetPreconditions().GetFiles() {
			got[file.GetPath()] = file.GetBlob()
		}
		// A file that the inventory lacks has no blob, which means that it must stay absent.
		want := map[string]string{
			"clusters.yaml":       "",
			"pawl.yaml":           "",
			"prod/shop.yaml":      "blob of prod/shop.yaml",
			"prod/variables.yaml": "",
			"staging/shop.yaml":   "blob of staging/shop.yaml",
		}
		if !maps.Equal(got, want) {
			t.Errorf("files = %q, want %q", got, want)
		}
	})
	t.Run("names have only the objects of the release", func(t *testing.T) {
		names := pinnedInFiles().Plan().Change.GetPreconditions().GetNames()
		if !slices.Contains(names, "shop") || slices.Contains(names, "cart") || slices.Contains(names, "HelmRelease") {
			t.Errorf("names = %q, want shop and no other release", names)
		}
	})
	t.Run("names have what the upgrade removes", func(t *testing.T) {
		f := pinnedInFiles()
		f.Preflights = decidetest.Preflights(func(assess.Check) assess.Answer {
			return assess.Answer{Verdict: &pawlv1.Verdict{WatchedNames: []string{"storefront"}}}
		})
		if names := f.Plan().Change.GetPreconditions().GetNames(); !slices.Contains(names, "storefront") {
			t.Errorf("names = %q, want storefront among them", names)
		}
	})
	t.Run("a group depends on any release that may join it", func(t *testing.T) {
		names := pinnedInFiles("group=web").Plan().Change.GetPreconditions().GetNames()
		if !lists.ContainsAll(names, []string{"HelmRelease", "pawl.dev/group"}) {
			t.Errorf("names = %q, want HelmRelease and pawl.dev/group among them", names)
		}
	})
	t.Run("the contents of a cluster count only where a pin moves", func(t *testing.T) {
		f := pinnedInFiles()
		for _, cluster := range f.Inventory.GetClusters() {
			cluster.Watch = pawlv1.Watch_WATCH_DIRECT
			cluster.ContentsBlob = "contents of " + cluster.GetName()
		}

		got := map[string]string{}
		for _, cluster := range f.Plan().Change.GetPreconditions().GetClusters() {
			got[cluster.GetCluster()] = cluster.GetContentsBlob()
		}
		want := map[string]string{"prod": "contents of prod", "staging": ""}
		if !maps.Equal(got, want) {
			t.Errorf("contents = %q, want %q", got, want)
		}
	})
}
