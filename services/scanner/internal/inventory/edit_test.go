package inventory_test

import (
	"maps"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

func applyEdits(t *testing.T, before files, edits ...*pawlv1.Edit) files {
	t.Helper()
	after := maps.Clone(before)
	byFile := map[string][]*pawlv1.Edit{}
	for _, edit := range edits {
		name := edit.GetSpan().GetLocation().GetFile()
		byFile[name] = append(byFile[name], edit)
	}
	for name, edits := range byFile {
		content, err := yamldoc.Apply([]byte(before[name]), edits)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		after[name] = string(content)
	}
	return after
}

// editEachPin checks that an edit of a pin moves the pin's releases and no others. It returns how many pins it tried.
func editEachPin(t *testing.T, tree files) (tried int) {
	t.Helper()
	reader := &inventory.Reader{}
	before := readWith(t, reader, tree)
	for _, pin := range before.GetPins() {
		isEditable := pin.GetVersion().GetLocation() != nil && pin.GetUnsafe() == ""
		if !isEditable || pin.GetKind() != pawlv1.PinKind_PIN_KIND_CHART {
			continue
		}
		tried++
		where := problem.Where(pin.GetLocation())
		edited := applyEdits(t, tree, &pawlv1.Edit{Span: pin.GetVersion(), Value: "77.7.7"})
		after := readWith(t, reader, edited).GetReleases()
		if len(after) != len(before.GetReleases()) {
			t.Fatalf("editing %s leaves %d releases of %d", where, len(after), len(before.GetReleases()))
		}
		for i, was := range before.GetReleases() {
			want := was.GetVersion()
			if was.GetPinId() == pin.GetId() {
				want = strings.Replace(want, pin.GetVersion().GetValue(), "77.7.7", 1)
			}
			now := after[i]
			if now.GetVersion() != want || now.GetPinId() != was.GetPinId() || now.GetName() != was.GetName() {
				t.Errorf("after editing %s, %s in %s is at %s; want %s",
					where, now.GetName(), now.GetCluster(), now.GetVersion(), want)
			}
		}
	}
	return tried
}

func TestLinesThatFollow(t *testing.T) {
	tree := withBase(files{
		"clusters/a/kustomization.yaml": "resources:\n- ../../base\n- crds.yaml\n" +
			"- https://git.example/shop/v1.0.0/crds-1.0.0.yaml?since=11.0.0 # pawl: follows web/shop\n",
		"clusters/a/crds.yaml": strings.Replace(
			helmRelease("crds", "v1.0.0"),
			"v1.0.0,",
			"v1.0.0, # pawl: follows shop\n",
			1,
		),
		"Makefile": "SHOP := 1.0.0 # pawl: follows shop\nX := 1 # pawl: follows shpo\n# pawl: follows shop\n",
	})
	found := read(t, tree)
	expectInventory(
		t,
		found,
		[]string{"a web/crds v1.0.0 clusters/a/crds.yaml:1", "a web/shop 1.0.0 base/shop.yaml:1"},
		`Makefile:2: this line follows shpo, and there is no such release; did you mean "shop"?`,
		`Makefile:3: expected "# pawl: follows RELEASE"`,
		"is remote",
	)
	pin := found.GetPins()[0]
	if len(found.GetPins()) != 1 || pin.GetUnsafe() != "" || !found.GetReleases()[0].GetFollows() {
		t.Fatalf("pins %v", found.GetPins())
	}
	edits := []*pawlv1.Edit{{Span: pin.GetVersion(), Value: "1.2.3"}}
	for _, follower := range pin.GetFollowers() {
		edits = append(edits, &pawlv1.Edit{Span: follower, Value: "1.2.3"})
	}
	for name, content := range applyEdits(t, tree, edits...) {
		want := strings.ReplaceAll(strings.ReplaceAll(tree[name], "1.0.0", "1.2.3"), "11.2.3", "11.0.0")
		if content != want {
			t.Errorf("%s is:\n%s\nwant:\n%s", name, content, want)
		}
	}
}

func TestOnePinMayFeedSeveralCharts(t *testing.T) {
	tree := withVariable(`"${V}"`, "substitute: {V: 2.0.0}")
	tree["base/charts.yaml"] = documents(
		helmRelease("cart", `"${V}"`),
		helmRelease("job", "1.0.0", `values: {tag: "v${V}"}`),
		charts,
	)
	found := read(t, tree)
	releases := found.GetReleases()
	pin := found.GetPins()[1]
	feedsBoth := releases[0].GetPinId() == pin.GetId() && releases[2].GetPinId() == pin.GetId()
	setsJobsTag := strings.Join(pin.GetAlsoSets(), ";") == "spec.values.tag of web/job"
	if !feedsBoth || !setsJobsTag || pin.GetAffectedPins()[0] != releases[1].GetPinId() {
		t.Errorf("pins %v of %v", found.GetPins(), releases)
	}
}

func TestAdoption(t *testing.T) {
	const annotations = "  annotations:\n    pawl.dev/chart: \"~1.4\"\n"
	bare := strings.Replace(shop, annotations, "", 1)
	oci := "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: shop}\nspec:\n" +
		"  url: oci://registry.example/shop\n  ref:\n    semver: '~1.4'\n"
	user := "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}, " +
		"spec: {chartRef: {kind: OCIRepository, name: shop}}}\n"
	for name, c := range map[string]struct {
		files      files
		file, want string
		obstacle   string
	}{
		"a range": {
			files: files{"a.yaml": strings.Replace(bare, "1.4.2", "~1.4 # why", 1), "charts.yaml": charts},
			file:  "a.yaml",
			want:  strings.NewReplacer("metadata:\n", "metadata:\n"+annotations, "1.4.2", "1.4.9 # why").Replace(bare),
		},
		"a policy that is there already": {
			files: files{"a.yaml": strings.Replace(shop, "1.4.2", "1.x", 1), "charts.yaml": charts},
			file:  "a.yaml",
			want:  strings.Replace(shop, "1.4.2", "1.4.9", 1),
		},
		"no version, with CRLF": {
			files: files{
				"a.yaml":      strings.NewReplacer("      version: 1.4.2\n", "", "\n", "\r\n").Replace(shop),
				"charts.yaml": charts,
			},
			file: "a.yaml",
			want: strings.NewReplacer(
				"      version: 1.4.2\n",
				"",
				"      chart: shop\n",
				"      version: \"1.4.9\"\r\n      chart: shop\r\n",
				"\n",
				"\r\n",
			).Replace(
				shop,
			),
		},
		"a patch": {
			files: overlay("patches: [{path: p.yaml}]", files{"clusters/a/p.yaml": versionPatch("shop", "'>=1'")}),
			file:  "clusters/a/p.yaml",
			want: strings.Replace(
				versionPatch("shop", "'1.4.9'"),
				"{name:",
				`{annotations: {pawl.dev/chart: ">=1"}, name:`,
				1,
			),
		},
		"a variable": {
			files: withVariable(`"${V}"`, "substitute: {V: 1.x}"), file: "base/shop.yaml",
			want: strings.Replace(
				helmRelease("shop", `"${V}"`),
				"{name:",
				`{annotations: {pawl.dev/chart: "1.x"}, name:`,
				1,
			),
		},
		"ref.semver": {
			files: files{"a.yaml": oci, "b.yaml": user}, file: "a.yaml",
			want: strings.NewReplacer(
				"semver: '~1.4'",
				"tag: '1.4.9'",
				"{name:",
				`{annotations: {pawl.dev/chart: "~1.4"}, name:`,
			).Replace(
				oci,
			),
		},
		"a filter": {files: files{"a.yaml": oci + "    semverFilter: rc\n", "b.yaml": user}, obstacle: "semverFilter"},
		"a base that another overlay would take the policy of": {
			files: overlay(
				"patches: [{path: p.yaml}]",
				files{
					"base/shop.yaml":                helmRelease("shop", "1.x"),
					"clusters/a/p.yaml":             versionPatch("shop", "2.0.0"),
					"clusters/b/kustomization.yaml": onBase,
				},
			),
			obstacle: "also changes the policy of a/web/shop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			adoption := readWith(t, &inventory.Reader{PlansAdoption: true}, c.files).GetPins()[0].GetAdoption()
			obstacle := adoption.GetObstacle()
			if !strings.Contains(obstacle, c.obstacle) || (obstacle == "") != (c.obstacle == "") {
				t.Fatalf("obstacle %q, want %q", obstacle, c.obstacle)
			}
			if c.obstacle != "" {
				return
			}
			adoption.Version.Value = strings.Replace(adoption.GetVersion().GetValue(), "%s", "1.4.9", 1)
			got := applyEdits(t, c.files, append(adoption.GetEdits(), adoption.GetVersion())...)[c.file]
			if got != c.want {
				t.Errorf("%s is:\n%s\nwant:\n%s", c.file, got, c.want)
			}
		})
	}
}

func TestAVersionThatIsOnlyAssumedIsExternal(t *testing.T) {
	tree := withVariable(`"${V}"`, fromVars)
	tree["in.yaml"] = configMap("flux-system", "vars", "V: 2.0.0")
	tree["pawl.yaml"] = "clusters: [{name: a, assume: [in.yaml]}]"
	found := read(t, tree)
	external := found.GetPins()[0].GetExternal()
	if found.GetReleases()[0].GetVersion() != "2.0.0" || !strings.Contains(external, "which version to assume") {
		t.Errorf("pins %v", found.GetPins())
	}
}
