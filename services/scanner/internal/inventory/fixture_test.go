package inventory_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// files is a git.Tree. Content that starts with "-> " makes a symbolic link.
type files map[string]string

func (files) Revision() string { return "" }

func (files) Branch() string { return "" }

func (f files) Entries() ([]git.Entry, error) {
	return lists.Map(slices.Sorted(maps.Keys(f)), func(path string) git.Entry {
		if strings.HasPrefix(f[path], "-> ") {
			return git.Entry{Path: path, Kind: git.Symlink}
		}
		return git.Entry{Path: path}
	}), nil
}

func (f files) Read(entry git.Entry) ([]byte, error) {
	content := strings.TrimPrefix(f[entry.Path], "-> ")
	return git.ReadAll(strings.NewReader(content), int64(len(content)))
}

const charts = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: web}
spec: {url: "https://charts.example"}
`

const shop = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: web
  annotations:
    pawl.dev/chart: "~1.4"
spec:
  chart:
    spec:
      chart: shop
      version: 1.4.2
      sourceRef: {kind: HelmRepository, name: charts}
`

func read(t *testing.T, f files) *pawlv1.Inventory {
	t.Helper()
	return readWith(t, &inventory.Reader{}, f)
}

func readWith(t *testing.T, reader *inventory.Reader, f files) *pawlv1.Inventory {
	t.Helper()
	found, err := reader.Read(t.Context(), f)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// expectInventory compares releases, each as "CLUSTER NAMESPACE/NAME VERSION PIN", and checks
// that each problem contains the text given for it.
func expectInventory(t *testing.T, found *pawlv1.Inventory, releases []string, problems ...string) {
	t.Helper()
	got := lists.Map(found.GetReleases(), func(r *pawlv1.Release) string {
		pin := "-"
		if r.GetPin() != nil {
			pin = problem.Where(r.GetPin())
		}
		return fmt.Sprintf("%s %s/%s %s %s", r.GetCluster(), r.GetNamespace(), r.GetName(), r.GetVersion(), pin)
	})
	if diff := cmp.Diff(append([]string{}, releases...), got); diff != "" {
		t.Errorf("releases:\n%s", diff)
	}
	if got := lists.Map(found.GetProblems(), problem.String); !slices.EqualFunc(got, problems, strings.Contains) {
		t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(problems, "\n"))
	}
}
