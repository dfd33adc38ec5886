package inventory_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// commit is a git.Tree whose entries have their blob ids, as those of a commit do.
type commit struct {
	files
	entries []git.Entry
}

func commitOf(f files) commit {
	entries, _ := f.Entries()
	for i, entry := range entries {
		entries[i].Blob = git.BlobID([]byte(strings.TrimPrefix(f[entry.Path], "-> ")))
	}
	return commit{files: maps.Clone(f), entries: entries}
}

func (c commit) Entries() ([]git.Entry, error) { return c.entries, nil }

// overlayFleet returns a fleet in which each cluster is an overlay on one base, and has its own pins.
func overlayFleet(clusters, releases int) files {
	f := files{
		"README.md":                    "A fleet.\n",
		"apps/base/charts.yaml":        charts,
		"apps/base/kustomization.yaml": "resources:\n- charts.yaml\n",
	}
	for i := range releases {
		name := fmt.Sprint("app", i)
		f["apps/base/"+name+".yaml"] = namedRelease(name, "1.0.0") +
			"  values:\n    replicas: 1\n    log: {level: info}\n"
		f["apps/base/kustomization.yaml"] += "- " + name + ".yaml\n"
	}
	for i := range clusters {
		addOverlayCluster(f, fmt.Sprint("c", i), releases)
	}
	return f
}

func addOverlayCluster(f files, cluster string, releases int) {
	dir := "apps/" + cluster + "/"
	f["clusters/"+cluster+"/apps.yaml"] = appliedFolder("apps", dir)
	f[dir+"kustomization.yaml"] = "resources:\n- ../base\npatches:\n"
	for i := range releases {
		name := fmt.Sprint("app", i)
		f[dir+"kustomization.yaml"] += "- path: " + name + ".yaml\n"
		f[dir+name+".yaml"] = namedRelease(name, "1.4.2") +
			"  values:\n    image: {repository: example.com/" + name + ", tag: 1.4.2}\n"
	}
}

func namedRelease(name, version string) string {
	return strings.NewReplacer("shop", name, "1.4.2", version).Replace(shop)
}

// appliedFolder returns a Flux Kustomization. Its spec comes last, so that lines can be added to it.
func appliedFolder(name, dir string) string {
	return `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: ` + name + `, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./` + dir + "\n"
}

func mustReadTree(tb testing.TB, reader *inventory.Reader, tree git.Tree) *pawlv1.Inventory {
	tb.Helper()
	found, err := reader.Read(tb.Context(), tree)
	if err != nil {
		tb.Fatal(err)
	}
	return found
}

func expectSameInventory(t *testing.T, got, want *pawlv1.Inventory, after string) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Fatalf("after %s (-from scratch +kept):\n%s", after, cmp.Diff(want, got, protocmp.Transform()))
	}
}

// tracedAgain returns the clusters of an inventory that are not the very messages of the inventory before.
func tracedAgain(before, after *pawlv1.Inventory) []string {
	isKept := func(cluster *pawlv1.Cluster) bool { return slices.Contains(before.GetClusters(), cluster) }
	return lists.Map(slices.DeleteFunc(slices.Clone(after.GetClusters()), isKept), (*pawlv1.Cluster).GetName)
}
