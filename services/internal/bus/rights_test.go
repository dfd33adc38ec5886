package bus

import (
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const rightsFile = "deploy/helm/pawl/files/bus-rights.yaml"

type rights struct{ Keys, Leases, Serves, Queues, Events, Reads, Publish, Subscribe []string }

// sourceOf joins the Go files below a folder, without their tests.
func sourceOf(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	below := os.DirFS(dir)
	must(t, fs.WalkDir(below, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(below, name)
		all.Write(content)
		return err
	}))
	return all.String()
}

// declared maps the pattern's first group to its second.
func declared(source, pattern string) map[string]string {
	found := map[string]string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1) {
		found[match[1]] = match[2]
	}
	return found
}

func TestTheChartGrantsWhatEachServiceWrites(t *testing.T) {
	content, err := os.ReadFile("../../../" + rightsFile)
	must(t, err)
	var granted map[string]rights
	must(t, yaml.UnmarshalStrict(content, &granted))
	own := sourceOf(t, ".")
	tables := declared(own, `(\w+) += Table\[.*\]\{"(.*)"\}`)
	queues := declared(own, `(\w+) +Queue = "(.*)"`)

	expectOneWriter := func(what string, isWriter func(rights) bool) {
		if writers := slices.DeleteFunc(slices.Collect(maps.Keys(granted)), func(name string) bool { return !isWriter(granted[name]) }); len(writers) != 1 {
			t.Errorf("%s must give %s to one service, and gives it to %q", rightsFile, what, writers)
		}
	}
	for _, prefix := range tables {
		expectOneWriter("the keys "+prefix+">", func(r rights) bool { return slices.Contains(r.Keys, prefix+">") })
	}
	for number, name := range pawlv1.EventKind_name {
		if kind := strings.ToLower(strings.TrimPrefix(name, "EVENT_KIND_")); number != 0 {
			expectOneWriter("the events "+kind, func(r rights) bool { return slices.Contains(r.Events, kind) })
		}
	}

	for service, has := range granted {
		source := sourceOf(t, "../../"+service)
		expect := func(list string, got []string, pattern string, spell func(string) string) {
			want := lists.Map(regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1), func(match []string) string { return spell(match[1]) })
			slices.Sort(want)
			want = slices.Compact(want)
			if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("in %s, %s has %s: %q, and its code needs %q", rightsFile, service, list, got, want)
			}
		}
		// This package writes these on the keeper's behalf.
		keys := slices.DeleteFunc(has.Keys, func(key string) bool {
			return service == "scanner" && slices.Contains([]string{"store.>", "sweep", "trouble.>"}, key)
		})
		queue := func(name string) string { return queues[name] }
		expect("keys", keys, `bus\.(\w+)\.(?:Swap|Update|Delete)\(`, func(name string) string { return tables[name] + ">" })
		expect("serves", has.Serves, `\.Serve\(.*?, bus\.(\w+),`, queue)
		expect("queues", has.Queues, `\.Enqueue\(.*?, bus\.(\w+),`, queue)
		expect("leases", has.Leases, `\.Lead\(.*?, "([^"]+)"`, func(name string) string { return strings.Replace(name, ".", ".>", 1) })
	}
}
