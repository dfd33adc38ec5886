package cluster

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/argostatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// These label selectors find Argo CD's own objects.
const (
	clusterSecretSelector = "argocd.argoproj.io/secret-type=cluster" //nolint:gosec // it is a label selector
	repoServerSelector    = "app.kubernetes.io/part-of=argocd,app.kubernetes.io/component=repo-server"
)

var (
	secretResource     = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	deploymentResource = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

// application is all that is kept of an Application. The whole object may list thousands of resources.
type application struct {
	statuses []*pawlv1.ReleaseStatus
	// controllerNamespace is where Argo CD itself runs. It is "" until Argo CD has seen the Application.
	controllerNamespace string
}

// reduce replaces the content of one of Argo CD's objects by what is reported of it.
func (o *object) reduce(key watchKey) {
	switch {
	case o.ID.Kind == gitops.Application:
		o.application = &application{
			statuses:            argostatus.Read(o.Object),
			controllerNamespace: o.Text("status", "controllerNamespace"),
		}
	case key.labels == clusterSecretSelector:
		o.registered = registeredCluster(o)
	case key.labels == repoServerSelector:
		o.argoCDVersion = argoCDVersionOf(o)
	default:
		return
	}
	o.Node = nil
	o.meta.SetAnnotations(nil)
}

// applicationStatuses returns the statuses of all Applications, without any version that would reveal a secret.
func (c *collector) applicationStatuses() []*pawlv1.ReleaseStatus {
	var statuses []*pawlv1.ReleaseStatus
	for _, app := range c.objectsOfKind(gitops.Application) {
		for _, status := range app.application.statuses {
			// Flux may apply an Application, and substitute variables in it.
			if len(c.secrets) > 0 {
				status = proto.CloneOf(status)
				c.secrets.removeFrom(status)
			}
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// readArgoCD reads what the cluster's Argo CD knows beyond its Applications.
func (c *collector) readArgoCD(secretNamespaces []string, read func(watchKey, necessity) snapshot) {
	for _, namespace := range lists.Set(slices.Clone(secretNamespaces)) {
		key := watchKey{resource: secretResource, namespace: namespace, labels: clusterSecretSelector}
		secrets := read(key, required).objects
		slices.SortFunc(secrets, func(a, b *object) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
		for _, secret := range secrets {
			c.registeredClusters = append(c.registeredClusters, secret.registered)
		}
	}

	namespaces := map[string]bool{}
	for _, o := range c.objects {
		if o.application != nil && o.application.controllerNamespace != "" {
			namespaces[o.application.controllerNamespace] = true
		}
	}
	var versions []string
	for namespace := range namespaces {
		key := watchKey{resource: deploymentResource, namespace: namespace, labels: repoServerSelector}
		servers := read(key, optional).objects
		if len(servers) == 0 {
			versions = append(versions, "")
		}
		for _, server := range servers {
			versions = append(versions, server.argoCDVersion)
		}
	}
	// Several installations may differ.
	versions = lists.Set(versions)
	if len(versions) == 1 {
		c.argoCDVersion = versions[0]
	}
}

// argoCDVersionOf returns the minor version in the image of a Deployment of Argo CD's repository server, or "". An
// image of another name may be a vendor's, whose tags are not Argo CD's versions.
func argoCDVersionOf(deployment *object) string {
	for _, container := range deployment.Spec().List("template", "spec", "containers") {
		image, _, _ := strings.Cut(container.Text("image"), "@")
		_, tag, _ := strings.Cut("/"+image, "/argocd:")
		if version, err := semver.NewVersion(tag); err == nil {
			return fmt.Sprintf("%d.%d", version.Major(), version.Minor())
		}
	}
	return ""
}

// registeredCluster returns the parts of a cluster Secret that may be reported.
func registeredCluster(secret *object) *pawlv1.RegisteredCluster {
	credentials := credentialsIn(secret.dataValue("config"))
	annotations := maps.Clone(secret.meta.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, value string) bool {
		return isCopyOfObject(key, value) || credentials.appearIn(value)
	})
	labels := maps.Clone(secret.meta.GetLabels())
	maps.DeleteFunc(labels, func(_, value string) bool { return credentials.appearIn(value) })
	return &pawlv1.RegisteredCluster{
		SecretNamespace: secret.ID.Namespace,
		SecretName:      secret.ID.Name,
		Name:            strings.ToValidUTF8(secret.dataValue("name"), ""),
		Server:          strings.ToValidUTF8(withoutLogin(secret.dataValue("server")), ""),
		Project:         strings.ToValidUTF8(secret.dataValue("project"), ""),
		Labels:          labels,
		Annotations:     annotations,
	}
}

// isCopyOfObject reports whether an annotation is one in which a tool keeps what it has applied. Some tools compress
// that copy, so the key counts too.
func isCopyOfObject(key, value string) bool {
	for _, part := range []string{"last-applied", "/applied", "/original"} {
		if strings.Contains(key, part) {
			return true
		}
	}
	var copied map[string]json.RawMessage
	isObject := json.Unmarshal([]byte(value), &copied) == nil
	return isObject && (copied["data"] != nil || copied["stringData"] != nil)
}

// credentialsIn returns the texts by which a copy of a cluster Secret's config, or of its credentials, can be told.
// The other fields, such as the name of an EKS cluster, are often in annotations for good reason.
func credentialsIn(config string) secretValues {
	credentials := secretValues{config, base64.StdEncoding.EncodeToString([]byte(config))}
	if parsed, err := yamltree.FromJSON([]byte(config)); err == nil {
		credentials = append(credentials,
			parsed.Text("bearerToken"), parsed.Text("password"), parsed.Text("tlsClientConfig", "keyData"))
	}
	return credentials
}

// withoutLogin returns a URL without any user name and password.
func withoutLogin(written string) string {
	address, err := weburl.Parse(written)
	switch {
	case err != nil:
		return redact.URL(written)
	case address.User != nil:
		address.User = nil
		return address.String()
	}
	return written
}
