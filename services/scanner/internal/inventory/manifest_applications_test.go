package inventory_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	prunesByItself = "syncPolicy: {automated: {prune: true}}"
	withFinalizer  = "finalizers: [resources-finalizer.argocd.argoproj.io]"
	chartSource    = "repoURL: 'https://charts.example', chart: db, targetRevision: 1.0.0"
)

func folderSource(folder string) string {
	return "repoURL: 'https://git.example/fleet.git', path: " + folder
}

func checkedApplication(name, metadata, source, spec string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\n"+
		"metadata: {name: %s, namespace: argocd, %s}\n"+
		"spec: {destination: {name: in-cluster, namespace: web}, source: {%s}, %s}\n", name, metadata, source, spec)
}

// appOfAppsWith returns a fleet whose root prunes, and applies an Application of a folder and one of a chart.
func appOfAppsWith(metadata, spec string) files {
	return files{
		"root.yaml":         checkedApplication("root", "", folderSource("argocd"), prunesByItself),
		"argocd/web.yaml":   checkedApplication("web", metadata, folderSource("web"), spec),
		"argocd/db.yaml":    checkedApplication("db", metadata, chartSource, spec),
		"argocd/other.yaml": checkedApplication("other", "", chartSource, spec),
		"web/api.yaml":      apiDeployment("replicas: 1"),
		"web/claim.yaml":    dataClaim,
	}
}

func TestManifestChangesFollowArgoCDsPruning(t *testing.T) {
	const lost = "WARNING Argo CD would delete PersistentVolumeClaim web/data"
	const stays = "NOTE Argo CD leaves it in the cluster, because "
	prunes := appOfAppsWith("", prunesByItself)
	cascades := appOfAppsWith(withFinalizer, prunesByItself)
	noClaim := files{"web/claim.yaml": ""}
	noWeb := files{"argocd/web.yaml": "", "web/api.yaml": "", "web/claim.yaml": ""}
	claimWith := func(option string) files {
		annotated := "namespace: web, annotations: {argocd.argoproj.io/sync-options: 'Validate=false, " + option + "'}"
		return files{"web/claim.yaml": strings.Replace(dataClaim, "namespace: web", annotated, 1)}
	}
	runManifestCases(t, map[string]manifestCase{
		"pruned":       {prunes, noClaim, []string{lost}},
		"not pruned":   {appOfAppsWith("", "syncPolicy: {automated: {}}"), noClaim, []string{"does not prune$"}},
		"synced later": {appOfAppsWith("", ""), noClaim, []string{"WARNING Argo CD may delete PersistentVolumeClaim"}},
		"Prune=false":  {edited(prunes, claimWith("Prune=false")), noClaim, []string{"has Prune=false$"}},
		"no finalizer": {prunes, noWeb, []string{"Application argocd/web removed", stays, "lacks the finalizer"}},
		"a finalizer": {
			cascades, noWeb, []string{lost, "Application argocd/web removed", "api removed [in-cluster]$"},
		},
		"Delete=false": {
			edited(cascades, claimWith("Delete=false")), noWeb,
			[]string{"Application argocd/web removed", "api removed [in-cluster]$", "has Delete=false$"},
		},
		"a chart without a finalizer": {
			prunes, files{"argocd/db.yaml": ""},
			[]string{"Application argocd/db removed", "KEPT db: Argo CD leaves it in the cluster"},
		},
		"a chart with a finalizer": {cascades, files{"argocd/db.yaml": ""}, []string{"Application argocd/db removed"}},
		"a broken folder": {
			prunes, files{"web/claim.yaml": strings.TrimSuffix(dataClaim, "}\n")},
			[]string{"Application argocd/web cannot be built", "its build is incomplete"},
		},
	})
}

func TestManifestChangesFollowAnApplicationSet(t *testing.T) {
	set := func(syncPolicy string, names ...string) files {
		return files{"set.yaml": fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: db, namespace: argocd}
spec:
  syncPolicy: {%s}
  generators: [{list: {elements: [{name: %s}]}}]
  template:
    metadata: {name: 'db-{{name}}'}
    spec: {destination: {name: '{{name}}'}, source: {%s}}
`, syncPolicy, strings.Join(names, "}, {name: "), chartSource)}
	}
	removes := func(syncPolicy string, more ...string) manifestCase {
		want := append([]string{"Application argocd/db-prod removed", "ApplicationSet argocd/db changed"}, more...)
		return manifestCase{set(syncPolicy, "staging", "prod"), set(syncPolicy, "staging"), want}
	}
	runManifestCases(t, map[string]manifestCase{
		"deleted":       removes(""),
		"preserved":     removes("preserveResourcesOnDeletion: true", "KEPT db-prod: Argo CD leaves it"),
		"create-update": removes("applicationsSync: create-update", "KEPT db-prod: Argo CD may delete it"),
	})
}
