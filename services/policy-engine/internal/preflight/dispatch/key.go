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
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// buildID identifies this build of Pawl, since another build may reach other verdicts. Development builds share a
// version, so their id also has the executable's size and modification time.
func buildID() string {
	version := buildinfo.Version()
	if version != "devel" && !strings.HasSuffix(version, "+dirty") {
		return version
	}
	executable, err := os.Executable()
	if err != nil {
		return version
	}
	info, err := os.Stat(executable)
	if err != nil {
		return version
	}
	return fmt.Sprint(version, info.Size(), info.ModTime().UnixNano())
}

// verdictKey hashes all that a verdict depends on. The part before the dot covers the renderer and the two charts,
// and names the verdict's file on disk. The part after the dot covers the values and the cluster.
func verdictKey(rendererID string, check assess.Check, currentDigest, candidateDigest string) string {
	var movedCase []byte
	if len(check.Moves) > 0 {
		// The case's parts were decoded from the bus, so encoding them cannot fail.
		movedCase, _ = proto.MarshalOptions{Deterministic: true}.Marshal(newCase(check, ""))
	}
	chartsHash := text.HashID(rendererID, currentDigest, candidateDigest)
	inputsHash := text.HashID(
		strconv.FormatBool(check.WithDiff),
		strconv.FormatBool(check.IsRemoval),
		strconv.Itoa(int(check.FixWork)),
		strconv.FormatBool(check.Before == check.After),
		check.Before.GetValuesDigest(),
		check.After.GetValuesDigest(),
		check.Cluster.GetKubeVersion(),
		check.Cluster.GetFluxVersion(),
		strings.Join(check.Cluster.GetApiVersions(), " "),
		referencesOf(check).GetDigest(),
		string(movedCase),
	)
	return chartsHash + "." + inputsHash
}

// variantSuffix returns what a case's further fields add to its key. It is "" if there are none.
func variantSuffix(variant *pawlv1.PreflightCase) string {
	if variant == nil {
		return ""
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(variant) // Its parts were decoded from the bus.
	return "." + text.HashID(string(encoded))
}

// newCase turns a check into the case that a worker renders.
func newCase(check assess.Check, key string) *pawlv1.PreflightCase {
	after := assess.DetailOf(check.After)
	c := &pawlv1.PreflightCase{
		Key:      key,
		Current:  after.GetRenderInput(),
		WithDiff: check.WithDiff,
		Images:   check.Images,
		FixWork:  check.FixWork,
		Removal:  check.IsRemoval,
		Cluster: &pawlv1.Cluster{
			KubeVersion: check.Cluster.GetKubeVersion(),
			FluxVersion: check.Cluster.GetFluxVersion(),
			ApiVersions: check.Cluster.GetApiVersions(),
		},
	}
	c.References = referencesForCase(check)
	if check.Before != check.After {
		c.Current = assess.DetailOf(check.Before).GetRenderInput()
		c.Candidate = after.GetRenderInput()
		// The pins' new texts are in the edited values of a proof. They are no part of the edit that is to be proved.
		if len(check.Moves) > 0 {
			c.Current = preflight.Moved(assess.DetailOf(check.Before), check.Moves)
		}
	} else if len(check.Moves) > 0 {
		c.Candidate = preflight.Moved(after, check.Moves)
	}
	return c
}
