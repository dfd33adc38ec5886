package preflight

import (
	"cmp"
	"encoding/base64"
	"fmt"
	gopath "path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/objectref"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// mount is a folder of a claim's volume, at a path in a container.
type mount struct {
	container podContainer
	claim     manifest.ID
	// path and folder are both clean and absolute. The folder of a whole volume is "/".
	path, folder string
	isReadOnly   bool
}

// mountsIn returns every mount of a claim in a render.
func mountsIn(objects manifest.Set) []mount {
	var mounts []mount
	for _, c := range podContainersIn(objects) {
		for _, item := range c.Items("volumeMounts") {
			claim, isClaim := claimBehind(c, item.Text("name"))
			if !isClaim {
				continue
			}
			mounts = append(mounts, mount{
				container:  c,
				claim:      claim,
				path:       gopath.Join("/", item.Text("mountPath")),
				folder:     gopath.Join("/", cmp.Or(item.Text("subPath"), item.Text("subPathExpr"))),
				isReadOnly: item.Text("readOnly") == "true",
			})
		}
	}
	return mounts
}

// claimBehind returns the claim that one of a container's volumes stands for, or false for any other volume.
func claimBehind(c podContainer, volumeName string) (manifest.ID, bool) {
	for _, template := range c.workload.Items("spec", "volumeClaimTemplates") {
		if template.Text("metadata", "name") == volumeName {
			return firstClaimOf(c.workload, template), true
		}
	}
	for _, volume := range c.pod.Items("volumes") {
		name := volume.Text("persistentVolumeClaim", "claimName")
		if volume.Text("name") == volumeName && name != "" {
			return manifest.ID{Kind: objectref.Claim, Namespace: c.workload.ID.Namespace, Name: name}, true
		}
	}
	return manifest.ID{}, false
}

// firstClaimOf returns the claim that a StatefulSet makes from a template for its first pod.
func firstClaimOf(set *manifest.Object, template manifest.Value) manifest.ID {
	name := template.Text("metadata", "name") + "-" + set.ID.Name + "-0"
	return manifest.ID{Kind: objectref.Claim, Namespace: set.ID.Namespace, Name: name}
}

// holdsServersData reports whether a container that keeps running can write to the mount.
func (m mount) holdsServersData() bool {
	workload := m.container.workload
	isTask := workload.Hook != "" || workload.ID.Kind == "Job" || workload.ID.Kind == "CronJob"
	return !isTask && !m.container.isInit && !m.isReadOnly
}

// shows reports whether the mount has another mount's folder at the other mount's path.
func (m mount) shows(other mount) bool {
	rest, isBelow := strings.CutPrefix(other.path+"/", m.path+"/")
	return m.claim == other.claim && isBelow && gopath.Join(m.folder, rest) == other.folder
}

// checkMounts blocks an upgrade after which a container does not find a claim's data where that data was.
func (r *run) checkMounts() {
	after := mountsIn(r.candidate.objects)
	before := mountsIn(r.currentObjects())
	for _, old := range before {
		isKept := slices.ContainsFunc(after, func(m mount) bool {
			return !m.container.isInit && (m.shows(old) || old.shows(m))
		})
		if isKept || !old.holdsServersData() || r.deletesClaimOf(old) {
			continue
		}
		if successor, exists := r.successorOf(old.container); exists {
			r.reportLostMount(old, successor, before, after)
		}
	}
}

// deletesClaimOf reports whether a mount's claim, or the StatefulSet that made the claim, is gone from the render.
// That is a matter for checkDeletions.
func (r *run) deletesClaimOf(m mount) bool {
	candidates := r.candidate.objects.ByID()
	if claim := r.currentObjects().ByID()[m.claim]; claim != nil {
		return candidates[m.claim] == nil && r.fateOf(claim) == deleted
	}
	workload := m.container.workload
	return candidates[workload.ID] == nil && r.consequenceOfDeleting(workload) != ""
}

// successorOf returns the candidate's container that takes a container's place: the same container, or else a new
// container with an image of the same repository.
func (r *run) successorOf(c podContainer) (podContainer, bool) {
	after := podContainersIn(r.candidate.objects)
	if i := slices.IndexFunc(after, c.isSameAs); i >= 0 {
		return after[i], true
	}
	before := podContainersIn(r.currentObjects())
	for _, other := range after {
		isNew := !other.isInit && other.workload.Hook == "" && !slices.ContainsFunc(before, other.isSameAs)
		if isNew && repositoryOf(other.Text("image")) == repositoryOf(c.Text("image")) {
			return other, true
		}
	}
	return podContainer{}, false
}

// reportLostMount takes a mount that the candidate lacks, the container that should have it, and all the mounts of
// both renders.
func (r *run) reportLostMount(old mount, successor podContainer, before, after []mount) {
	start := fmt.Sprintf("%s had the data of %s at %s", old.container, old.claim, old.path)
	sameClaim := slices.DeleteFunc(slices.Clone(after), func(m mount) bool { return m.claim != old.claim })
	if len(sameClaim) == 0 {
		if r.doubtsRename(old.claim, claimsOf(before), claimsOf(after)) {
			return
		}
		r.block(DataLoss, r.valueNaming(old.claim.Name),
			start+", and nothing mounts that claim any more; make the new version mount it, or move the data")
		return
	}
	for _, moved := range sameClaim {
		if !moved.container.isSameAs(successor) || slices.ContainsFunc(before, moved.shows) {
			continue
		}
		switch {
		case moved.path == old.path:
			r.block(DataLoss, nil, fmt.Sprintf("%s, where it now gets the volume's folder %s in place of %s; "+
				"restore the mount's subPath, or move the data", start, moved.folder, old.folder))
		case moved.folder == old.folder:
			r.reportMovedMount(old, moved, start)
		}
	}
}

func claimsOf(mounts []mount) []manifest.ID {
	return lists.Map(mounts, func(m mount) manifest.ID { return m.claim })
}

// reportMovedMount blocks only if the program must still be looking at the old path. A chart that moves a mount
// usually moves a setting along with it, or takes an image that has another default.
func (r *run) reportMovedMount(old, moved mount, start string) {
	settings := settingsText(moved.container, r.candidate.objects)
	if mentionsPath(settings, moved.path) {
		return
	}
	message := fmt.Sprintf("%s, and now mounts it at %s", start, moved.path)
	hasSameImage := old.container.Text("image") == moved.container.Text("image")
	if !hasSameImage && !mentionsPath(settings, old.path) {
		r.note(DataLoss, message+"; check that the new image looks there")
		return
	}
	r.block(DataLoss, nil, message+", though no setting points there; restore the mountPath")
}

// settingsText returns the texts from which a container may learn a path: its own fields, and the render's data.
// The result holds the content of Secrets, so it must not reach a message.
func settingsText(c podContainer, objects manifest.Set) string {
	var texts []string
	for _, field := range []string{"command", "args", "env", "workingDir"} {
		texts = append(texts, stringsIn(c.Get(field))...)
	}
	for _, object := range objects {
		switch object.ID.Kind {
		case objectref.ConfigMap:
			texts = slices.Concat(texts, stringsIn(object.Get("data")), decodedStringsIn(object.Get("binaryData")))
		case objectref.Secret:
			texts = slices.Concat(texts, stringsIn(object.Get("stringData")), decodedStringsIn(object.Get("data")))
		}
	}
	return strings.Join(texts, " ")
}

// stringsIn returns the strings at any depth of a value, as a program would read them.
func stringsIn(value manifest.Value) []string {
	if text := value.AsString(); text != "" {
		return []string{text}
	}
	var texts []string
	for _, key := range value.Keys() {
		texts = append(texts, stringsIn(value.Get(key))...)
	}
	for _, item := range value.Items() {
		texts = append(texts, stringsIn(item)...)
	}
	return texts
}

// decodedStringsIn is like stringsIn for base64. It leaves out a string that does not decode.
func decodedStringsIn(value manifest.Value) []string {
	var texts []string
	for _, encoded := range stringsIn(value) {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			texts = append(texts, string(decoded))
		}
	}
	return texts
}

// mentionsPath reports whether a text has a path, or a path below it.
func mentionsPath(text, folder string) bool {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(folder) + `($|[^\w.-])`).MatchString(text)
}

// valueNaming returns the path of a value that is exactly a name, or nil.
func (r *run) valueNaming(name string) path {
	for _, at := range leafPaths(r.candidate.values) {
		if r.candidate.values.Text(at...) == name {
			return at
		}
	}
	return nil
}
