package dashboard

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxDiffLines is how many lines of diffs one page shows.
const maxDiffLines = 5000

// explanation is the part of a release's page that says why each of its pins is in its state.
type explanation struct {
	Pins []*pawlv1.Explanation
	// Error says why the explanation is incomplete.
	Error string
}

// renderedDiff is the part of a release's page that compares the manifests of two versions of its chart.
type renderedDiff struct {
	Comparisons []comparison
	// OtherVersions are the newer versions that could be compared instead.
	OtherVersions []string
	// Error says why there is no comparison.
	Error string
}

type comparison struct {
	*pawlv1.Comparison
	Resources []resourceDiff
}

type resourceDiff struct {
	*pawlv1.ResourceDiff
	Lines        []diffLine
	OmittedLines int
}

type diffLine struct {
	// Class is the line's CSS class.
	Class string
	Text  string
}

// explain asks the policy-engine to explain an instance's pins. Without an answer, it shows the round's decisions.
func (d *dashboard) explain(ctx context.Context, chosen instance) explanation {
	responses, err := receiveAll(d.policy.Explain(ctx, &pawlv1.ExplainRequest{
		RepositoryId: chosen.Repository.GetId(),
		Release:      chosen.selector(),
		Cluster:      chosen.Cluster,
	}))
	result := explanation{Error: status.Convert(err).Message()}
	for _, response := range responses {
		if explained := response.GetExplanation(); explained != nil {
			result.Pins = append(result.Pins, explained)
		} else {
			result.Error = "these sources have not been scanned: " + strings.Join(response.GetUnscanned(), ", ")
		}
	}
	if len(result.Pins) == 0 {
		for _, pin := range chosen.Pins() {
			result.Pins = append(result.Pins, &pawlv1.Explanation{Decision: pin.Decision})
		}
	}
	return result
}

// diff asks the policy-engine to compare an instance's chart with the version to. If to is empty, it compares with
// the first of the pin's NewerVersions.
func (d *dashboard) diff(ctx context.Context, chosen instance, to string) renderedDiff {
	if chosen.Decision.GetKind() != pawlv1.PinKind_PIN_KIND_CHART {
		return renderedDiff{}
	}
	newer := chosen.NewerVersions()
	if len(newer) == 0 && to == "" {
		return renderedDiff{}
	}
	// The request names a version whenever it can. Otherwise the policy-engine decides the whole fleet to choose a
	// version, and may not choose the target. But only the policy-engine can convert a version from the way that
	// the pin writes it to the way that the release does.
	if chosen.FormatsVersionDifferently() {
		newer = nil
	}
	if to == "" && len(newer) > 0 {
		to = newer[0]
	}
	responses, err := receiveAll(d.policy.Diff(ctx, &pawlv1.DiffRequest{
		RepositoryId: chosen.Repository.GetId(),
		Release:      chosen.selector(),
		Cluster:      chosen.Cluster,
		To:           to,
	}))
	comparisons := newComparisons(responses)
	isCompared := func(version string) bool {
		return slices.ContainsFunc(comparisons, func(c comparison) bool { return c.GetTo() == version })
	}
	return renderedDiff{
		Comparisons:   comparisons,
		OtherVersions: slices.DeleteFunc(newer, isCompared),
		Error:         status.Convert(err).Message(),
	}
}

// newComparisons splits the diffs into lines, of which it keeps maxDiffLines in all.
func newComparisons(responses []*pawlv1.DiffResponse) []comparison {
	var comparisons []comparison
	linesLeft := maxDiffLines
	for _, response := range responses {
		c := comparison{Comparison: response.GetComparison()}
		for _, diff := range c.GetDiffs() {
			lines := slices.Collect(strings.Lines(diff.GetText()))
			shown := min(len(lines), linesLeft)
			linesLeft -= shown
			c.Resources = append(c.Resources, resourceDiff{
				ResourceDiff: diff,
				Lines:        lists.Map(lines[:shown], newDiffLine),
				OmittedLines: len(lines) - shown,
			})
		}
		comparisons = append(comparisons, c)
	}
	return comparisons
}

var diffLineClasses = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}

func newDiffLine(line string) diffLine {
	return diffLine{Class: diffLineClasses[line[0]], Text: strings.TrimSuffix(line, "\n")}
}

// receiveAll takes the results of a streaming call, and returns the messages up to the stream's end or its error.
func receiveAll[T any](stream grpc.ServerStreamingClient[T], err error) ([]*T, error) {
	if err != nil {
		return nil, err
	}
	var messages []*T
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return messages, nil
		}
		if err != nil {
			return messages, err
		}
		messages = append(messages, message)
	}
}
