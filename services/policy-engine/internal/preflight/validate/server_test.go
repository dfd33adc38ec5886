//go:build e2e

package validate_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/pawl-dev/pawl/internal/testutil/kubetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// dependentAdmission is the admission that depends on other objects, which the validator does not have.
var dependentAdmission = []string{
	"DefaultIngressClass", "DefaultStorageClass", "DefaultTolerationSeconds", "LimitRanger", "MutatingAdmissionWebhook",
	"PersistentVolumeClaimResize", "PodSecurity", "Priority", "ResourceQuota", "RuntimeClass", "ServiceAccount",
	"StorageObjectInUseProtection", "ValidatingAdmissionWebhook",
}

var (
	clusterScopedKinds = []string{
		"APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass",
		"MutatingWebhookConfiguration", "Namespace", "PersistentVolume", "PriorityClass", "RuntimeClass",
		"StorageClass", "ValidatingWebhookConfiguration",
	}
	dryRun = []string{metav1.DryRunAll}
)

const fieldManager = "helm-controller"

// server is a real API server. Its methods send objects as Helm's kube.Client does.
type server struct {
	t      *testing.T
	config *rest.Config
	client dynamic.Interface
	minor  int
}

func startServer(t *testing.T) *server {
	t.Helper()
	withoutAdmission := "--disable-admission-plugins=" + strings.Join(dependentAdmission, ",")
	config := kubetest.Start(t, "--allow-privileged", withoutAdmission)
	version, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	must(t, err)
	minor, err := strconv.Atoi(strings.TrimSuffix(version.Minor, "+"))
	must(t, err)
	return &server{t: t, config: config, client: dynamic.NewForConfigOrDie(config), minor: minor}
}

func (s *server) resource(object *unstructured.Unstructured) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if slices.Contains(clusterScopedKinds, object.GetKind()) {
		return s.client.Resource(plural)
	}
	return s.client.Resource(plural).Namespace(metav1.NamespaceDefault)
}

func wrap(object validate.Object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: runtime.DeepCopyJSON(object)}
}

func (s *server) apply(object *unstructured.Unstructured, dryRun []string) error {
	options := metav1.PatchOptions{
		DryRun:          dryRun,
		Force:           new(true),
		FieldManager:    fieldManager,
		FieldValidation: metav1.FieldValidationStrict,
	}
	body := []byte(asJSON(object.Object))
	_, err := s.resource(object).Patch(s.t.Context(), object.GetName(), types.ApplyPatchType, body, options)
	return err
}

// install really creates an object, and brings it into the state that it has in a running release.
func (s *server) install(content validate.Object) {
	s.t.Helper()
	object := wrap(content)
	must(s.t, s.apply(object, nil))
	switch object.GetKind() {
	case "PersistentVolumeClaim":
		size, _, _ := unstructured.NestedString(content, "spec", "resources", "requests", "storage")
		bound := []byte(`{"status": {"phase": "Bound", "capacity": {"storage": "` + size + `"}}}`)
		_, err := s.resource(object).Patch(
			s.t.Context(), object.GetName(), types.MergePatchType, bound, metav1.PatchOptions{}, "status")
		must(s.t, err)
	case "CustomResourceDefinition":
		isEstablished := func(context.Context) (bool, error) {
			return strings.Contains(asJSON(s.get(object).Object), `"status":"True","type":"Established"`), nil
		}
		must(s.t, wait.PollUntilContextTimeout(s.t.Context(), 20*time.Millisecond, time.Minute, true, isEstablished))
	}
}

func (s *server) get(object *unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	live, err := s.resource(object).Get(s.t.Context(), object.GetName(), metav1.GetOptions{})
	must(s.t, err)
	return live
}

func (s *server) tryCreate(content validate.Object, method validate.Method) error {
	object := wrap(content)
	if method == validate.ServerSideApply {
		return s.apply(object, dryRun)
	}
	_, err := s.resource(object).Create(s.t.Context(), object, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func (s *server) tryUpdate(before, after validate.Object, method validate.Method) error {
	object := wrap(after)
	if method == validate.ServerSideApply {
		return s.apply(object, dryRun)
	}
	live := s.get(wrap(before))
	if method == validate.ClientSideApply {
		return s.tryPatch(before, after, live)
	}
	options := metav1.UpdateOptions{DryRun: dryRun}
	if method == validate.StrictReplace {
		options.FieldValidation = metav1.FieldValidationStrict
	}
	object.SetResourceVersion(live.GetResourceVersion())
	_, err := s.resource(object).Update(s.t.Context(), object, options)
	return err
}

func (s *server) tryPatch(before, after validate.Object, live *unstructured.Unstructured) error {
	patchType, patch, err := makePatch([]byte(asJSON(before)), []byte(asJSON(after)), live)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{DryRun: dryRun}
	_, err = s.resource(live).Patch(s.t.Context(), live.GetName(), patchType, patch, options)
	return err
}

func makePatch(before, after []byte, live *unstructured.Unstructured) (_ types.PatchType, _ []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("making the patch panics: %v", cause)
		}
	}()
	typed, err := scheme.Scheme.New(live.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
		return types.MergePatchType, patch, err
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(before, after, []byte(asJSON(live.Object)), schema, true)
	return types.StrategicMergePatchType, patch, err
}
