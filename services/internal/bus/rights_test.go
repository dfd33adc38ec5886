package bus

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// These tests compare the NATS permissions that the Helm chart grants with the calls in each service's source code.

const rightsFile = "deploy/helm/pawl/files/bus-rights.yaml"

// rights is one service's entry in rightsFile.
type rights struct {
	Keys, Leases, Serves, Queues, Events, Reads, Publish, Subscribe []string
}

// The declarations in this package. The groups are the Go name and its value.
var (
	tableDeclaration = regexp.MustCompile(`(\w+) += (?:FailureTable\{)?Table\[.*\]\{prefix: "(.*)"\}`)
	queueDeclaration = regexp.MustCompile(`(\w+) +Queue = "(.*)"`)
)

// The calls in a service. The group is the Go name of the table or the queue, or the start of the lease's name.
var (
	tableWriteCall = regexp.MustCompile(`bus\.(\w+)\.(?:Swap|Update|Delete|Record)\(`)
	serveCall      = regexp.MustCompile(`\.Serve\(.*?, bus\.(\w+),`)
	enqueueCall    = regexp.MustCompile(`\.Enqueue\(.*?, bus\.(\w+),`)
	leaseCall      = regexp.MustCompile(`\.RunAsLeader\(.*?, "([^"]+)"`)
)

// ownerKeys are the keys that this package writes on behalf of the store's owner. No call in the scanner names them.
var ownerKeys = []string{"store.>", "sweep", "trouble.>"}

// readRights returns the rights of each service, by name.
func readRights(t *testing.T) map[string]rights {
	t.Helper()
	content, err := os.ReadFile("../../../" + rightsFile)
	must(t, err)
	var granted map[string]rights
	must(t, yaml.UnmarshalStrict(content, &granted))
	return granted
}

// readSource concatenates the Go files below a directory, without their tests.
func readSource(t *testing.T, dir string) string {
	t.Helper()
	var source strings.Builder
	files := os.DirFS(dir)
	must(t, fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(files, name)
		source.Write(content)
		return err
	}))
	return source.String()
}

// findDeclarations returns the values that this package declares in the form of pattern, by Go name.
func findDeclarations(t *testing.T, pattern *regexp.Regexp) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, match := range pattern.FindAllStringSubmatch(readSource(t, "."), -1) {
		values[match[1]] = match[2]
	}
	if len(values) == 0 {
		t.Fatalf("no declaration matches %s", pattern)
	}
	return values
}

// neededRights returns the rights that the calls in source need, sorted and without repeats.
func neededRights(source string, call *regexp.Regexp, rightFor func(name string) string) []string {
	var needed []string
	for _, match := range call.FindAllStringSubmatch(source, -1) {
		needed = append(needed, rightFor(match[1]))
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func TestTheChartGivesEachTableAndEventKindOneWriter(t *testing.T) {
	keyWriters := map[string][]string{}
	eventWriters := map[string][]string{}
	for service, granted := range readRights(t) {
		for _, key := range granted.Keys {
			keyWriters[key] = append(keyWriters[key], service)
		}
		for _, kind := range granted.Events {
			eventWriters[kind] = append(eventWriters[kind], service)
		}
	}
	for _, prefix := range findDeclarations(t, tableDeclaration) {
		if writers := keyWriters[prefix+">"]; len(writers) != 1 {
			t.Errorf("%s must give the keys %s> to one service, and gives them to %q", rightsFile, prefix, writers)
		}
	}
	for number, name := range pawlv1.EventKind_name {
		if number == 0 {
			continue
		}
		kind := strings.ToLower(strings.TrimPrefix(name, "EVENT_KIND_"))
		if writers := eventWriters[kind]; len(writers) != 1 {
			t.Errorf("%s must give the events %s to one service, and gives them to %q", rightsFile, kind, writers)
		}
	}
}

func TestTheChartGrantsWhatEachServiceUses(t *testing.T) {
	tablePrefixes := findDeclarations(t, tableDeclaration)
	queueNames := findDeclarations(t, queueDeclaration)
	keyRight := func(table string) string { return tablePrefixes[table] + ">" }
	queueRight := func(queue string) string { return queueNames[queue] }
	leaseRight := func(lease string) string { return strings.Replace(lease, ".", ".>", 1) }
	isOwnerKey := func(key string) bool { return slices.Contains(ownerKeys, key) }

	for service, granted := range readRights(t) {
		t.Run(service, func(t *testing.T) {
			if service == "scanner" {
				granted.Keys = slices.DeleteFunc(granted.Keys, isOwnerKey)
			}
			source := readSource(t, "../../"+service)
			for _, list := range []struct {
				name            string
				granted, needed []string
			}{
				{"keys", granted.Keys, neededRights(source, tableWriteCall, keyRight)},
				{"serves", granted.Serves, neededRights(source, serveCall, queueRight)},
				{"queues", granted.Queues, neededRights(source, enqueueCall, queueRight)},
				{"leases", granted.Leases, neededRights(source, leaseCall, leaseRight)},
			} {
				slices.Sort(list.granted)
				if !slices.Equal(list.granted, list.needed) {
					t.Errorf("%s has %s: %q, and the code needs %q", rightsFile, list.name, list.granted, list.needed)
				}
			}
		})
	}
}
