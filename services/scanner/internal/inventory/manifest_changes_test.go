package inventory_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/checkresult"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	dataClaim   = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: web}}\n"
	webSpace    = "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n"
	keepsClaim  = "namespace: web, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}"
	prodApps    = "clusters/prod/apps.yaml"
	stagingApps = "clusters/staging/apps.yaml"
	claimLost   = "WARNING Flux would delete PersistentVolumeClaim web/data, and its volume may go with it"
)

func applierOf(name, path, spec string) string {
	return fmt.Sprintf("apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"+
		"metadata: {name: %s, namespace: flux-system}\n"+
		"spec: {path: %s, sourceRef: {kind: GitRepository, name: flux-system}, %s}\n", name, path, spec)
}

func apiDeployment(spec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: web}, spec: {" + spec + "}}\n"
}

// prodFleet returns a fleet with one cluster, whose Kustomization "apps" has a spec.
func prodFleet(spec string) files {
	return files{
		"clusters/prod/sync.yaml": applierOf("flux-system", "./clusters/prod", "prune: true"),
		prodApps:                  applierOf("apps", "./apps", spec),
		"apps/api.yaml":           apiDeployment("replicas: 1"),
		"apps/claim.yaml":         dataClaim,
	}
}

// edited returns a copy with some files replaced. A file whose content is "" is deleted.
func edited(original, edits files) files {
	result := maps.Clone(original)
	maps.Copy(result, edits)
	maps.DeleteFunc(result, func(_, content string) bool { return content == "" })
	return result
}

func compareManifests(t *testing.T, reader *inventory.Reader, before, edits files) *pawlv1.ManifestChanges {
	t.Helper()
	changes, err := reader.CompareManifests(t.Context(), before, edited(before, edits))
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

// describeChanges returns a line for each part of a result, apart from the diffs.
func describeChanges(changes *pawlv1.ManifestChanges) (lines []string) {
	for _, change := range changes.GetChanges() {
		diff := change.GetDiff()
		name := checkresult.ObjectName(diff)
		line := fmt.Sprintf("%s %s %v", name, checkresult.ChangeWord(diff), change.GetClusters())
		if change.GetNote() != "" {
			line += " NOTE " + change.GetNote()
		}
		if change.GetWarning() != "" {
			line += " WARNING " + change.GetWarning()
		}
		lines = append(lines, line+"$")
	}
	for _, kept := range changes.GetKeptReleases() {
		lines = append(lines, "KEPT "+kept.GetRelease().GetName()+": "+kept.GetReason())
	}
	for _, unseen := range changes.GetUnseen() {
		lines = append(lines, "UNSEEN "+problem.String(unseen))
	}
	for _, name := range changes.GetUnusedFiles() {
		lines = append(lines, "UNUSED "+name)
	}
	return lines
}

type manifestCase struct {
	before, edits files
	// want has a part of each line of describeChanges.
	want []string
}

func runManifestCases(t *testing.T, cases map[string]manifestCase) {
	t.Helper()
	for name, c := range cases {
		got := describeChanges(compareManifests(t, &inventory.Reader{}, c.before, c.edits))
		if !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("%s:\n%s\nwant:\n%s", name, strings.Join(got, "\n"), strings.Join(c.want, "\n"))
		}
	}
}

func TestManifestChangesFollowPruning(t *testing.T) {
	prunes := prodFleet("prune: true")
	noClaim := files{"apps/claim.yaml": ""}
	noApps := files{prodApps: ""}
	protected := edited(prunes, files{"apps/claim.yaml": strings.Replace(dataClaim, "namespace: web", keepsClaim, 1)})
	runManifestCases(t, map[string]manifestCase{
		"a Deployment": {prunes, files{"apps/api.yaml": ""}, []string{"Deployment web/api removed [prod]$"}},
		"a claim":      {prunes, noClaim, []string{"removed [prod] " + claimLost}},
		"no pruning":   {prodFleet("prune: false"), noClaim, []string{"flux-system/apps does not prune$"}},
		"pruning is turned on too": {
			prodFleet("prune: false"), files{"apps/claim.yaml": "", prodApps: prunes[prodApps]},
			[]string{claimLost, "Kustomization flux-system/apps changed"},
		},
		"an annotation": {protected, noClaim, []string{"prune: disabled$"}},
		"the namespace goes too": {
			edited(protected, files{"apps/ns.yaml": webSpace}), files{"apps/claim.yaml": "", "apps/ns.yaml": ""},
			[]string{"WARNING Flux would delete Namespace web", "with its namespace " + claimLost},
		},
		"suspended": {prodFleet("prune: true, suspend: true"), noClaim, []string{"is resumed " + claimLost}},
		"its owner": {prunes, noApps, []string{claimLost, "apps removed [prod]$", "api removed [prod]$"}},
		"owner orphans": {
			prodFleet("prune: true, deletionPolicy: Orphan"), noApps, []string{"apps", "Orphan$", "Orphan$"},
		},
		"owner deletes": {
			prodFleet("prune: false, deletionPolicy: Delete"), noApps, []string{claimLost, "apps", "api"},
		},
		"owner is renamed": {
			prunes, files{prodApps: applierOf("web", "./apps", "prune: true")},
			[]string{"web takes it over, and its volume may go", "apps removed", "takes it over$", "web added"},
		},
		"no Kustomization": {
			files{"claim.yaml": dataClaim, "ns.yaml": webSpace}, files{"claim.yaml": ""},
			[]string{"WARNING Flux may delete PersistentVolumeClaim"},
		},
		"the last manifest": {
			files{"shop.yaml": shop, "claim.yaml": dataClaim}, files{"shop.yaml": "", "claim.yaml": ""},
			[]string{"WARNING Flux may delete PersistentVolumeClaim", "shop removed", "KEPT shop: Flux may delete it"},
		},
		"a release": {
			edited(prunes, files{"apps/shop.yaml": shop}), files{"apps/shop.yaml": ""},
			[]string{"HelmRelease web/shop removed [prod]$"},
		},
		"a suspended release": {
			edited(prunes, files{"apps/shop.yaml": shop + "  suspend: true\n"}), files{"apps/shop.yaml": ""},
			[]string{"removed", "KEPT shop: Flux does not uninstall"},
		},
	})
}

func TestManifestChangesInSeveralClusters(t *testing.T) {
	substitutes := func(count string) string {
		return applierOf("apps", "./apps", "prune: true, postBuild: {substitute: {COUNT: '"+count+"'}}")
	}
	staging := files{
		"clusters/staging/sync.yaml": applierOf("flux-system", "./clusters/staging", "prune: true"),
		stagingApps:                  substitutes("2"),
	}
	one := edited(prodFleet(""), files{prodApps: substitutes("5")})
	both := edited(one, staging)
	runManifestCases(t, map[string]manifestCase{
		"the same effect": {
			both, files{"apps/api.yaml": apiDeployment("replicas: 3")}, []string{"api changed [prod staging]$"},
		},
		"two effects": {
			both, files{"apps/api.yaml": apiDeployment("replicas: '${COUNT}'")}, []string{"[prod]$", "[staging]$"},
		},
		"only comments and line ends": {both, files{"apps/claim.yaml": "# Data\r\n" + dataClaim}, nil},
	})
	if added := compareManifests(t, &inventory.Reader{}, one, staging).GetAddedClusters(); len(added) != 1 {
		t.Errorf("the added clusters are %q", added)
	}
	removed := compareManifests(t, &inventory.Reader{}, both, files{"clusters/staging/sync.yaml": "", stagingApps: ""})
	lines := strings.Join(describeChanges(removed), "\n")
	if !slices.Equal(removed.GetRemovedClusters(), []string{"staging"}) || strings.Contains(lines, "WARNING") {
		t.Errorf("%q are removed, with\n%s", removed.GetRemovedClusters(), lines)
	}
}

func TestAManifestChangeThatCannotBeSeenIsReported(t *testing.T) {
	prunes := prodFleet("prune: true")
	remote := func(ref string) files {
		return files{"apps/kustomization.yaml": "resources: [api.yaml, 'https://git.example/base?ref=" + ref + "']\n"}
	}
	oci := func(tag string) files {
		return files{"clusters/prod/oci.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\n" +
			"metadata: {name: theirs, namespace: flux-system}\nspec: {ref: {tag: " + tag + "}}\n"}
	}
	fromOCI := edited(prunes, oci("a"))
	fromOCI[prodApps] = strings.NewReplacer(
		"GitRepository, name: flux-system", "OCIRepository, name: theirs", "./apps", "./theirs",
	).Replace(prunes[prodApps])
	listed := edited(prunes, files{"apps/kustomization.yaml": "resources: [api.yaml, claim.yaml]\n"})
	runManifestCases(t, map[string]manifestCase{
		"a broken file": {
			prunes, files{"apps/claim.yaml": "kind: [Persistent"},
			[]string{"UNSEEN apps/claim.yaml:1: Kustomization flux-system/apps cannot be built", "UNSEEN"},
		},
		"a folder that is gone": {
			prunes, files{"apps/claim.yaml": "", "apps/api.yaml": ""}, []string{"cannot be built"},
		},
		"a remote base":        {edited(prunes, remote("v1")), remote("v2"), []string{"its build is incomplete"}},
		"an artifact's tag":    {fromOCI, oci("b"), []string{"OCIRepository", "does not build Kustomization"}},
		"an artifact's file":   {fromOCI, files{"apps/api.yaml": ""}, []string{"UNSEEN apps/api.yaml:1"}},
		"an artifact's owner":  {fromOCI, files{prodApps: ""}, []string{"objects that Pawl cannot see"}},
		"a forgotten manifest": {listed, files{"apps/ns.yaml": webSpace}, []string{"UNUSED apps/ns.yaml"}},
		"a README":             {listed, files{"apps/README.md": "Hello", "ci.yaml": "on: push"}, nil},
	})
}

func TestManifestChangesHoldNothingSecret(t *testing.T) {
	const inputs = "postBuild: {substituteFrom: [{kind: Secret, name: vars}, {kind: ConfigMap, name: live}]}"
	secrets := func(value string) files {
		secret := "{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: flux-system}, " +
			"stringData: {PASSWORD: canary" + value + ", canary_key: x}}"
		const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, %s}"
		encrypted := "sops: {mac: canary" + value + "}, data: {canary_key: 'ENC[AES256_GCM,data:canary" + value + "]'}"
		return files{
			"clusters/prod/vars.yaml": secret,
			"apps/nested.yaml":        "{apiVersion: a.example/v1, kind: Box, metadata: {name: a}, a: " + secret + "}",
			"apps/text.yaml":          fmt.Sprintf(configMap, "t", fmt.Sprintf("data: {t: %q}", secret)),
			"apps/exported.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: e, annotations: {" +
				`kubectl.kubernetes.io/last-applied-configuration: '{"data":{"a":"canary` + value + `"}}'}}}`,
			"apps/sops.yaml": fmt.Sprintf(configMap, "s", encrypted),
		}
	}
	before := edited(prodFleet(inputs), secrets("1"))
	before["apps/api.yaml"] = apiDeployment("url: 'db://${PASSWORD}@a'")
	edits := secrets("2")
	edits["apps/api.yaml"] = apiDeployment("url: 'db://${PASSWORD}@a', zone: '${ZONE}', part: '${ZONE:0:7}'")

	reader := &inventory.Reader{IgnoresLiveObjects: true}
	reader.Observe(map[string]inventory.Observed{"prod": {Contents: &pawlv1.ClusterContents{
		Inputs: []*pawlv1.LiveInput{{
			Kind:      "ConfigMap",
			Namespace: "flux-system",
			Name:      "live",
			Presence:  pawlv1.Presence_PRESENCE_PRESENT,
			Keys:      []string{"ZONE"},
			Texts:     []*pawlv1.LiveText{{Key: "ZONE", Use: pawlv1.KeyUse_KEY_USE_VARIABLE, Text: []byte("canary3")}},
		}},
	}}})
	named := edited(before, files{"apps/shop.yaml": strings.Replace(shop, "name: shop", "name: ${ZONE}", 1)})
	for _, isIgnored := range []bool{true, false} {
		reader.IgnoresLiveObjects = isIgnored
		if name := readWith(t, reader, named).GetReleases()[0].GetName(); (name == "canary3") == isIgnored {
			t.Errorf("with IgnoresLiveObjects %t the release is named %s", isIgnored, name)
		}
	}

	changes := compareManifests(t, reader, before, edits)
	all := changes.String()
	if strings.Contains(all, "canary") || strings.Contains(all, "pawl-secret") || len(changes.GetChanges()) != 6 {
		t.Errorf("the changes are %s", all)
	}
	for _, want := range []string{"db://(hidden, changed)@a", "zone: ${ZONE}", "cannot decrypt ConfigMap s"} {
		if !strings.Contains(all, want) {
			t.Errorf("%q is not in %s", want, all)
		}
	}
}
