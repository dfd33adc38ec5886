package inventory_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// readObserved reads the release shop, whose cluster reports one input as an agent would.
func readObserved(t *testing.T, spec, kind, text string) *pawlv1.Release {
	t.Helper()
	const use = pawlv1.KeyUse_KEY_USE_VALUES
	if kind == "Secret" {
		text = values.StandIn(text, use, secret.New())
	}
	if strings.Contains(text, "hunter2") {
		t.Errorf("the cluster reports %s", text)
	}
	reader := &inventory.Reader{}
	reader.Observe(map[string]inventory.Observed{
		"default": {Contents: &pawlv1.ClusterContents{Inputs: []*pawlv1.LiveInput{{
			Kind:      kind,
			Namespace: "web",
			Name:      "in",
			Presence:  pawlv1.Presence_PRESENCE_PRESENT,
			Secret:    kind == "Secret",
			Keys:      []string{"values.yaml"},
			Texts:     []*pawlv1.LiveText{{Key: "values.yaml", Use: use, Text: []byte(text)}},
		}}}},
	})
	return readWith(t, reader, shopWithSpec(spec)).GetReleases()[0]
}

func TestTheMaskedKeysOfAClustersSecretMergeWithThoseInGit(t *testing.T) {
	release := readObserved(t, fromSecret+", values: {zone: {size: 2}}", "Secret", "zone: {size: 1, hunter2: true}")
	detail := &pawlv1.ReleaseDetail{}
	if err := proto.Unmarshal(release.GetDetail(), detail); err != nil {
		t.Fatal(err)
	}
	got := string(detail.GetRenderInput().GetValues())
	if !strings.HasPrefix(got, `{"zone":{"pawl-key-`) || !strings.HasSuffix(got, `":true,"size":2}}`) {
		t.Errorf("the values are %s", got)
	}
	if release.GetHasPrivateText() {
		t.Error("stand-ins count as the cluster's text")
	}
}

func TestTextFromAClustersConfigMapIsNoted(t *testing.T) {
	if !readObserved(t, fromMap, "ConfigMap", "account: x").GetHasPrivateText() {
		t.Error("it is not noted")
	}
	if readObserved(t, fromMap+", values: {account: git}", "ConfigMap", "account: x").GetHasPrivateText() {
		t.Error("it is noted although git overrides it")
	}
}
