package journeys

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/oracle"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// The generated values use few keys and paths, so that their layers often overlap.
var (
	scalars = []string{
		"1", "x", "null", "true", `""`, "[]", "{}", "[1, {a: 2}]", "[{a: 1, b: 1}]", "yes", "1.50", "0x10",
	}
	targetPaths = []string{"a", "b", "a.a", "a.b", "b.a.b", "a[0]", "a[1].a", "b.a[2]", `a\.b`}
	contents    = []string{
		"42", "007", "TRUE", "null", "", "1.5", "42\n", "{a,b}", "a,b", "a,b=c",
		`a\,b`, `"42"`, "'{1,2}'", `{"a":1}`, `a\`, "[x]",
	}
)

func randomValues(random *rand.Rand, depth int) string {
	var entries []string
	for _, key := range []string{"a", "b"} {
		if choice := random.IntN(4); choice > 1 && depth > 0 {
			entries = append(entries, key+": "+randomValues(random, depth-1))
		} else if choice > 0 {
			entries = append(entries, key+": "+oneOf(random, scalars...))
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// randomRelease returns a HelmRelease with random values and valuesFrom, after the ConfigMaps and Secrets it names.
func randomRelease(random *rand.Rand, name string) (manifests string) {
	var references []string
	for i := range random.IntN(4) {
		kind := "ConfigMap"
		field := "data"
		content := randomValues(random, 2)
		more := fmt.Sprint("optional: ", random.IntN(2) == 0)
		if random.IntN(2) == 0 {
			kind = "Secret"
			field = "stringData"
		}
		if random.IntN(2) == 0 {
			content = oneOf(random, contents...)
			targetPath := oneOf(random, targetPaths...)
			more = fmt.Sprintf("%s, targetPath: '%s', literal: %t", more, targetPath, random.IntN(4) == 0)
		}
		if random.IntN(12) == 0 {
			more += ", valuesKey: absent"
		}
		references = append(references, fmt.Sprintf("{kind: %s, name: %s-%d, %s}", kind, name, i, more))
		const object = "{apiVersion: v1, kind: %s, metadata: {name: %s-%d, namespace: web}, " +
			"%s: {values.yaml: %q}}\n---\n"
		manifests += fmt.Sprintf(object, kind, name, i, field, content)
	}
	// Kustomize quotes a bare yes, so inline values are left without it.
	inline := strings.ReplaceAll(randomValues(random, 2), "yes", "z")
	values := fmt.Sprintf("  values: %s\n  valuesFrom: [%s]\n", inline, strings.Join(references, ", "))
	return manifests + world.HelmRelease(name, "1.0.0") + values
}

func TestMergesAgreeWithFlux(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 5)) //nolint:gosec // seeded, so that a failure can be repeated
	dir := t.TempDir()
	api := world.Embed(t, dir)
	failures := 0
	const cases = 600
	for range cases {
		manifests := randomRelease(random, "shop")
		world.Files{"shop.yaml": manifests}.Write(t, dir)
		objects := oracle.Decode(t, []byte(manifests))
		want, refusal := oracle.Values(t, objects[len(objects)-1], objects)
		response, err := api.GetValues(t.Context(), &pawlv1.GetValuesRequest{Release: "shop"})
		world.Must(t, err)
		if problems := response.GetValues().GetUnknown(); (refusal != nil) != (len(problems) > 0) {
			t.Fatalf("Flux says %v, and Pawl %v, of:\n%s", refusal, problems, manifests)
		}
		if refusal != nil {
			failures++
			continue
		}
		got := response.GetValues().GetJson()
		if diff := cmp.Diff(oracle.NormalizeJSON(t, want), oracle.NormalizeJSON(t, got)); diff != "" {
			t.Fatalf("%s\nof:\n%s", diff, manifests)
		}
	}
	if failures == 0 || failures > cases/2 {
		t.Errorf("Flux refused %d of %d cases; both results should be common", failures, cases)
	}
}

func TestACommitToAnInputRedecidesOnlyItsReaders(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2")
	files := world.Shop(charts.URL)
	const input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: web}, " +
		"data: {values.yaml: 'replicas: %d'}}"
	for _, cluster := range []string{"staging", "prod"} {
		files["clusters/"+cluster+"/shop.yaml"] += "  valuesFrom: [{kind: ConfigMap, name: shop}]\n"
		files["clusters/"+cluster+"/values.yaml"] = fmt.Sprintf(input, 1)
	}
	remote := world.NewRemote(t, files)
	process := world.Start(t, world.Env(t.TempDir()), pawlPath(), "up", remote.Address,
		"--listen", "127.0.0.1:0", "--interval", "1h")
	address := process.Address(t, "api")
	decisionTimes := func() map[string]string {
		pawl(t, bin, 0, "scan", "--wait", "--server", address)
		api := world.Dial(t, address)
		heads, err := api.ListRepositories(t.Context(), &pawlv1.ListRepositoriesRequest{})
		world.Must(t, err)
		id := heads.GetRepositories()[0].GetRepository().GetId()
		response, err := api.ListDecisions(t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: id})
		world.Must(t, err)
		times := map[string]string{}
		for _, d := range response.GetDecisions() {
			times[d.GetReleases()[0].GetCluster()] = d.GetJudgedAt().String()
		}
		return times
	}
	before := decisionTimes()
	remote.Commit("Scale production", world.Files{"clusters/prod/values.yaml": fmt.Sprintf(input, 2)})
	if after := decisionTimes(); after["prod"] == before["prod"] || after["staging"] != before["staging"] {
		t.Errorf("decided at %v, and then at %v", before, after)
	}
}
