package flights

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/judge"
)

// build tells programs apart, as another may judge otherwise.
var build = sync.OnceValue(func() string {
	version := buildinfo.Version()
	if name, err := os.Executable(); err == nil && (version == "devel" || strings.HasSuffix(version, "+dirty")) {
		if info, err := os.Stat(name); err == nil {
			return fmt.Sprint(version, info.Size(), info.ModTime().UnixNano())
		}
	}
	return version
})

// keyOf hashes all that a verdict depends on: the charts' digests, the values and the cluster's facts.
func (f *Field) keyOf(check judge.Check, current, candidate string) string {
	cluster := check.Cluster
	return ident.Of(build(), fmt.Sprint(f.pool.Limits, check.WithDiff, check.Before == check.After), current, candidate, check.Before.GetValuesDigest(), check.After.GetValuesDigest(),
		cluster.GetKubeVersion(), strings.Join(cluster.GetApiVersions(), " "))
}

func caseOf(check judge.Check, key string) *pawlv1.PreflightCase {
	after := judge.DetailOf(check.After)
	c := &pawlv1.PreflightCase{
		Key: key, Current: after.GetSetup(), WithDiff: check.WithDiff,
		Cluster: &pawlv1.Cluster{KubeVersion: check.Cluster.GetKubeVersion(), ApiVersions: check.Cluster.GetApiVersions()},
	}
	switch {
	case check.Before != check.After:
		c.Current, c.Candidate = judge.DetailOf(check.Before).GetSetup(), after.GetSetup()
	case after.GetMovedValues() != nil:
		c.Candidate = proto.CloneOf(after.GetSetup())
		version := strings.TrimPrefix(check.To.GetVersion(), "v")
		c.Candidate.Values = bytes.ReplaceAll(after.GetMovedValues(), []byte(after.GetToken()), []byte(version))
	}
	return c
}
