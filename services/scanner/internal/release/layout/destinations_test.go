package layout_test

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestAReleaseBelongsToItsDestination(t *testing.T) {
	const server = "https://10.0.0.1:6443"
	byServer := files{"web.yaml": chartAt("web", `server: "`+server+`/"`, "1.0.0")}
	in := func(cluster string) []string { return []string{cluster + " web 1.0.0 web.yaml:6"} }
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const labels = "{labels: {argocd.argoproj.io/secret-type: cluster}}"
	checkAll(t, map[string]scenario{
		"a name":            {files: files{"web.yaml": chartAt("web", "name: prod", "1.0.0")}, releases: in("prod")},
		"a name with slash": {files: files{"web.yaml": chartAt("web", "name: eks/a", "1.0.0")}, releases: in("eks-a")},
		"an unnamed server": {files: byServer, releases: in("10.0.0.1")},
		"a Secret": {
			files:    byServer.with(files{"c/s.yaml": clusterSecret("prod", server)}),
			releases: in("prod"),
		},
		"a Secret in base64": {
			files: byServer.with(files{"s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: x, " + labels[1:] +
				"\ndata: {name: " + encode("prod") + ", server: " + encode(server) + "}\n"}),
			releases: in("prod"),
		},
		"an ExternalSecret": {
			files: byServer.with(files{"s.yaml": "apiVersion: external-secrets.io/v1\nkind: ExternalSecret\n" +
				"metadata: {name: x}\nspec: {target: {template: {metadata: " + labels +
				", data: {name: prod, server: '" + server + "', config: '{{ .config }}'}}}}\n"}),
			releases: in("prod"),
		},
		"a SealedSecret, with its server in pawl.yaml": {
			files: byServer.with(files{
				"s.yaml": "apiVersion: bitnami.com/v1alpha1\nkind: SealedSecret\nmetadata: {name: cluster-prod}\n" +
					"spec: {encryptedData: {name: AgB, server: AgC}, template: {metadata: " + labels + "}}\n",
				"pawl.yaml": "clusters: [{name: prod, server: '" + server + "'}]\n",
			}),
			releases: in("prod"),
		},
		"a Secret that is applied later": {
			files: files{
				"web.yaml":  byServer["web.yaml"],
				"root.yaml": folder("root", "c"),
				"c/s.yaml":  clusterSecret("prod", server),
			},
			releases: in("prod"),
			clusters: []string{"in-cluster", "prod"},
		},
		"a Secret that names the hub": {
			files: files{
				"web.yaml": chartAt("web", "name: mgmt", "1.0.0"),
				"s.yaml":   clusterSecret("mgmt", "https://kubernetes.default.svc"),
			},
			releases: in("mgmt"),
			clusters: []string{"mgmt"},
		},
		"pawl.yaml names the hub": {
			files: files{
				"web.yaml":  chart("web"),
				"pawl.yaml": "clusters: [{name: mgmt, server: 'https://kubernetes.default.svc'}]\n",
			},
			releases: in("mgmt"),
		},
		"a hub with a folder for each spoke": {
			files: files{
				"clusters/prod/root.yaml":     folder("prod", "clusters/prod/apps"),
				"clusters/prod/secret.yaml":   clusterSecret("prod", server),
				"clusters/prod/apps/web.yaml": byServer["web.yaml"],
			},
			releases: []string{"prod web 1.0.0 clusters/prod/apps/web.yaml:6"},
			clusters: []string{"in-cluster", "prod"},
		},
	})
}

func TestAClusterSecretsCredentialsStayInTheScanner(t *testing.T) {
	found := scenario{files: files{
		"web.yaml": chartAt("web", "name: prod", "1.0.0"), "s.yaml": clusterSecret("prod", "https://prod.example"),
	}}.read(t)
	if len(found.GetReleases()) != 1 || strings.Contains(found.String(), "hunter2") {
		t.Errorf("the inventory is %s", found)
	}
}
