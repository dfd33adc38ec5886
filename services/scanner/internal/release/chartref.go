package release

import (
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// GitChart describes a chart that is a folder of a git repository, a bucket or another artifact.
type GitChart struct {
	// Dir is the chart's folder in that repository.
	Dir string
	// RevisionKey changes when the release takes the chart from another revision.
	RevisionKey string
	// UpdatesOnlyWithVersion is true if a change to the chart's files is deployed only once Chart.yaml's version
	// changes too.
	UpdatesOnlyWithVersion bool
	// OtherRevision is the revision that the chart is taken from, if that is not the branch that is read.
	OtherRevision string
	// Remote says how to fetch the chart. If it is nil, RemoteErr says why the chart cannot be fetched.
	Remote    *ChartRef
	RemoteErr error
}

// ChartRef says how to fetch a chart that this repository does not hold. Either Packaged or GitURL is set.
type ChartRef struct {
	Packaged *pawlv1.ArchiveRequest

	GitURL   string
	Revision git.Revision
	// Paths are the folders and files that are needed from the git repository.
	Paths []string
}

// ChartRef returns how to fetch the release's chart, or why that is not known. The version of a packaged chart is
// taken from Message, so it must have been traced first.
func (r *Release) ChartRef() (*ChartRef, error) {
	switch {
	case r.Git != nil:
		return r.Git.Remote, r.Git.RemoteErr
	case r.Message.GetSource() == nil:
		return nil, errors.New(r.Message.GetUnresolved().GetMessage())
	case gitops.IsUnknown(r.Version) || gitops.IsUnknown(r.Digest):
		return nil, errors.New("its version is unknown")
	}
	return &ChartRef{Packaged: source.WrittenArchive(r.Message)}, nil
}

// ChartIdentity is equal for releases that use the same chart, whatever its version.
func (r *Release) ChartIdentity() string {
	identity := r.Message.GetChart() + " " + r.Message.GetSource().GetId()
	if r.Git != nil {
		identity += " " + r.Git.RevisionKey
	}
	return identity
}
