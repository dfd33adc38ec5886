package preflight

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkRegeneratedSecrets reports the keys of a running Secret that the sync would overwrite with new random content.
// Charts keep a generated password by looking the Secret up, and under Argo CD lookup finds nothing.
//
// That blocks if a workload with a volume claim uses the Secret, as a database goes on expecting the password that it
// was set up with. A certificate is only noted, because its users get the new one.
func (r *run) checkRegeneratedSecrets() {
	deployedByID := map[manifest.ID]*manifest.Object{}
	for _, object := range r.currentObjects() {
		if object.ID.Group == "" && object.ID.Kind == "Secret" && r.staysAfterSync(object) {
			deployedByID[object.ID] = object
		}
	}
	if len(deployedByID) == 0 || !r.candidate.chart.CallsRandomFunction() {
		return
	}
	again, err := r.render(r.candidate, r.candidate.values, nextUpgradeRevision, StageCandidate)
	if err == nil {
		again, err = r.postRender(r.candidate, again)
	}
	if err != nil {
		return
	}
	for _, secret := range r.candidate.objects {
		deployed := deployedByID[secret.ID]
		other := findSameObject(again, secret)
		if deployed != nil && other != nil && r.applicationOf(r.candidate, secret) != notApplied {
			r.reportRegenerated(deployed, secret, other)
		}
	}
}

// reportRegenerated compares a Secret with the same Secret of another render.
func (r *run) reportRegenerated(deployed, secret, other *manifest.Object) {
	updated := deployed
	if secret.Hook != "" {
		updated = nil // ignoreDifferences does not protect a hook.
	}
	dataOf := func(content manifest.Map) manifest.Value {
		return withEncodedStringData(manifest.Value{Raw: content}).Get("data")
	}
	sent := dataOf(r.requestFor(updated, secret).content)
	sentOtherTime := dataOf(r.requestFor(updated, other).content)
	running := dataOf(deployed.Map())
	keys := slices.DeleteFunc(sent.Keys(), func(key string) bool {
		return running.Text(key) == "" || sent.Text(key) == sentOtherTime.Text(key)
	})
	if len(keys) == 0 {
		return
	}
	message := fmt.Sprintf("the sync would overwrite %s of %s with new random content, as lookup finds nothing under "+
		"Argo CD; give the chart an existing Secret, or name the keys in ignoreDifferences and add "+
		"RespectIgnoreDifferences=true", text.List(keys, maxNamesInNote), secret.ID)
	hasPassword := slices.ContainsFunc(keys, func(key string) bool { return !isPEM(sent.Text(key)) })
	switch {
	case deployed.Text("immutable") == "true" && secret.Hook == "":
		r.block(Immutable, nil, message)
	case hasPassword && r.isUsedWithClaim(secret):
		r.block(DataLoss, nil, message)
	default:
		r.note(DefaultChanged, message)
	}
}

func isPEM(encoded string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	return strings.Contains(string(decoded), "-----BEGIN")
}

// isUsedWithClaim reports whether one of the candidate's objects both keeps data and names a Secret.
func (r *run) isUsedWithClaim(secret *manifest.Object) bool {
	return slices.ContainsFunc(r.candidate.objects, func(object *manifest.Object) bool {
		volumes := object.Items("spec", "template", "spec", "volumes")
		isClaim := func(volume manifest.Value) bool { return !volume.Get("persistentVolumeClaim").IsEmpty() }
		storage := describeStorage(object)
		keepsData := storage.HasClaimTemplates || storage.IsOperatorsStore() || slices.ContainsFunc(volumes, isClaim)
		if !keepsData || object.Hook != "" {
			return false
		}
		return slices.ContainsFunc(flatFields(object.Get("spec")), func(field string) bool {
			name, value, _ := strings.Cut(field, "=")
			return value == secret.ID.Name && strings.Contains(strings.ToLower(name), "secret")
		})
	})
}
