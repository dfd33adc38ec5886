package preflight

import (
	"cmp"
	gopath "path"
	"regexp"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// dataPathPattern matches the paths at which images keep a database's files. Pods also mount a host's sockets,
// certificates and time zone, which hold no data.
var dataPathPattern = regexp.MustCompile(`^/(var/lib|bitnami)/|/(pg)?data(/|$)`)

// dataMountsIn returns every mount of a claim, and each hostPath or nfs volume that is mounted where a database keeps
// its files. For such a volume, the mount's claim is a description of the folder.
func dataMountsIn(objects manifest.Set) []mount {
	mounts := mountsIn(objects)
	for _, c := range podContainersIn(objects) {
		for _, item := range c.Items("volumeMounts") {
			at := gopath.Join("/", item.Text("mountPath"))
			folder, isDirect := folderBehind(c, item)
			if isDirect && dataPathPattern.MatchString(at) {
				direct := mount{container: c, claim: folder, path: at, folder: "/"}
				direct.isReadOnly = item.Text("readOnly") == "true"
				mounts = append(mounts, direct)
			}
		}
	}
	return mounts
}

// folderBehind describes the folder that an item of volumeMounts shows, if its volume is a hostPath or an nfs volume.
func folderBehind(c podContainer, item manifest.Value) (manifest.ID, bool) {
	subPath := cmp.Or(item.Text("subPath"), item.Text("subPathExpr"))
	for _, volume := range c.pod.Items("volumes") {
		if volume.Text("name") != item.Text("name") {
			continue
		}
		if root := volume.Text("hostPath", "path"); root != "" {
			return manifest.ID{Kind: "the host's folder", Name: gopath.Join(root, subPath)}, true
		}
		if server := volume.Text("nfs", "server"); server != "" {
			name := server + ":" + gopath.Join(volume.Text("nfs", "path"), subPath)
			return manifest.ID{Kind: "the NFS folder", Name: name}, true
		}
	}
	return manifest.ID{}, false
}
