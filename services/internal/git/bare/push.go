package bare

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// Write implements repo.Branch, with one push.
func (c *Clone) Write(ctx context.Context, drafts []git.Draft) (pawlv1.Result, []git.Commit, error) {
	built, err := c.newBuilder()
	if err != nil {
		return pawlv1.Result_RESULT_FAILED, nil, err
	}
	var commits []git.Commit
	for _, draft := range drafts {
		commit, err := built.commit(draft)
		if err != nil {
			return pawlv1.Result_RESULT_FAILED, nil, err
		}
		commits = append(commits, commit)
	}
	return pawlv1.Result_RESULT_PUSHED, commits, c.update(ctx, &packp.Command{Name: c.ref, Old: c.tip.Hash, New: built.head}, built.created)
}

// update moves a ref if it is still at the command's Old, and returns repo.ErrMoved if not.
func (c *Clone) update(ctx context.Context, command *packp.Command, objects *memory.Storage) error {
	err := c.push(ctx, command, objects)
	if errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) {
		err = &git.RefusedError{Reason: err.Error()}
	}
	// Servers word a lost race in many ways, so the tip is what tells.
	if err != nil && !errors.Is(err, git.ErrMoved) && c.hasMoved(ctx, command) {
		err = errors.Join(git.ErrMoved, err)
	}
	return err
}

func (c *Clone) push(ctx context.Context, command *packp.Command, objects *memory.Storage) error {
	var said bytes.Buffer
	pack, err := packOf(objects)
	if err != nil {
		return err
	}
	session, refs, err := connect(ctx, c.remote, transport.Transport.NewReceivePackSession)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	if refs.References[command.Name.String()] != command.Old {
		return git.ErrMoved
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(refs.Capabilities)
	request.Commands = []*packp.Command{command}
	request.Progress = &said
	if command.Action() != packp.Delete {
		request.Packfile = io.NopCloser(pack)
	}
	if refs.Capabilities.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
	}
	report, err := session.ReceivePack(ctx, request)
	switch {
	case report == nil && err == nil:
		return errors.New("the server did not confirm the push")
	case report == nil:
		return explain(err)
	case report.Error() != nil:
		return &git.RefusedError{Reason: refusal(report, said.String())}
	}
	return nil
}

func refusal(report *packp.ReportStatus, said string) string {
	status := report.UnpackStatus
	if status == "ok" && len(report.CommandStatuses) > 0 {
		status = report.CommandStatuses[0].Status
	}
	if said == "" {
		return status
	}
	return status + ": " + said
}

func (c *Clone) hasMoved(ctx context.Context, command *packp.Command) bool {
	session, refs, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return false
	}
	_ = session.Close()
	return refs.References[command.Name.String()] != command.Old
}
