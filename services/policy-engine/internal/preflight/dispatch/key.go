package dispatch

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// build tells programs apart, as another may judge otherwise.
func build() string {
	version := buildinfo.Version()
	if name, err := os.Executable(); err == nil && (version == "devel" || strings.HasSuffix(version, "+dirty")) {
		if info, err := os.Stat(name); err == nil {
			return fmt.Sprint(version, info.Size(), info.ModTime().UnixNano())
		}
	}
	return version
}

// keyOf hashes all that a verdict depends on: the charts' digests, the values and the cluster's facts.
// The charts' part comes first.
func (f *Field) keyOf(check decide.Check, current, candidate string) string {
	cluster := check.Cluster
	moved := []byte(nil)
	if len(check.Moves) > 0 {
		moved, _ = proto.MarshalOptions{Deterministic: true}.Marshal(caseOf(check, "")) // it came off the bus
	}
	return text.HashID(f.judgedBy, current, candidate) + "." + text.HashID(strconv.FormatBool(check.WithDiff), strconv.FormatBool(check.Before == check.After), check.Before.GetValuesDigest(), check.After.GetValuesDigest(),
		cluster.GetKubeVersion(), strings.Join(cluster.GetApiVersions(), " "), string(moved))
}

func caseOf(check decide.Check, key string) *pawlv1.PreflightCase {
	after := decide.DetailOf(check.After)
	c := &pawlv1.PreflightCase{
		Key: key, Current: after.GetRenderInput(), WithDiff: check.WithDiff, Images: check.Images,
		Cluster: &pawlv1.Cluster{KubeVersion: check.Cluster.GetKubeVersion(), ApiVersions: check.Cluster.GetApiVersions()},
	}
	if check.Before != check.After {
		c.Current = decide.DetailOf(check.Before).GetRenderInput()
		c.Candidate = after.GetRenderInput()
	} else if len(check.Moves) > 0 {
		c.Candidate = preflight.Moved(after, check.Moves)
	}
	return c
}
