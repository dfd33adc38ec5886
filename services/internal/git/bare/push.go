package bare

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"
	"golang.org/x/sync/errgroup"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// Write implements git.Branch. It sends all the commits in one push.
func (c *Clone) Write(ctx context.Context, drafts []git.Draft) (pawlv1.Result, []git.Commit, error) {
	builder, err := c.newBuilder()
	if err != nil {
		return pawlv1.Result_RESULT_FAILED, nil, err
	}
	var commits []git.Commit
	for _, draft := range drafts {
		commit, err := builder.commit(draft)
		if err != nil {
			return pawlv1.Result_RESULT_FAILED, nil, err
		}
		commits = append(commits, commit)
	}
	command := &packp.Command{Name: c.ref, Old: c.tip.Hash, New: builder.head}
	err = c.updateRef(ctx, command, builder.created)
	return pawlv1.Result_RESULT_PUSHED, commits, err
}

// updateRef moves a ref on the server, if the ref is still at command.Old. Otherwise it returns git.ErrMoved.
func (c *Clone) updateRef(ctx context.Context, command *packp.Command, objects *memory.Storage) error {
	err := c.push(ctx, command, objects)
	if errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) {
		err = &git.RefusedError{Reason: err.Error()}
	}
	// Servers report a lost race in many different words, so check the ref rather than the message.
	if err != nil && !errors.Is(err, git.ErrMoved) && c.hasRefMoved(ctx, command) {
		err = errors.Join(git.ErrMoved, err)
	}
	return err
}

func (c *Clone) push(ctx context.Context, command *packp.Command, objects *memory.Storage) error {
	// Compressing the objects and connecting both take a while, so they run side by side.
	var pack *bytes.Buffer
	var encoding errgroup.Group
	encoding.Go(func() (err error) {
		pack, err = encodePack(objects)
		return err
	})
	conn, err := connect(ctx, c.remote, transport.Transport.NewReceivePackSession)
	encodeErr := encoding.Wait()
	if err != nil {
		return err
	}
	defer func() { _ = conn.session.Close() }()
	if encodeErr != nil {
		return encodeErr
	}
	if conn.refs.References[command.Name.String()] != command.Old {
		return git.ErrMoved
	}
	var serverOutput bytes.Buffer
	request := packp.NewReferenceUpdateRequestFromCapabilities(conn.refs.Capabilities)
	request.Commands = []*packp.Command{command}
	request.Progress = &serverOutput
	if command.Action() != packp.Delete {
		request.Packfile = io.NopCloser(pack)
	}
	if conn.refs.Capabilities.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
	}
	report, err := conn.session.ReceivePack(ctx, request)
	switch {
	case report == nil && err == nil:
		return errors.New("the server did not confirm the push")
	case report == nil:
		return explainError(err)
	case report.Error() != nil:
		return &git.RefusedError{Reason: refusalReason(report, serverOutput.String())}
	}
	return nil
}

// encodePack returns a pack of all the objects.
func encodePack(objects *memory.Storage) (*bytes.Buffer, error) {
	// The objects are small, so searching them for deltas is not worth the time.
	const (
		deltaWindow  = 0
		useRefDeltas = false
	)
	var pack bytes.Buffer
	hashes := slices.Collect(maps.Keys(objects.Objects))
	if _, err := packfile.NewEncoder(&pack, objects, useRefDeltas).Encode(hashes, deltaWindow); err != nil {
		return nil, err
	}
	return &pack, nil
}

// refusalReason returns the status of a refused push, followed by whatever the server and its hooks printed.
func refusalReason(report *packp.ReportStatus, serverOutput string) string {
	status := report.UnpackStatus
	if status == "ok" && len(report.CommandStatuses) > 0 {
		status = report.CommandStatuses[0].Status
	}
	if serverOutput == "" {
		return status
	}
	return status + ": " + serverOutput
}

// hasRefMoved reports whether the server's ref is known to differ from command.Old.
func (c *Clone) hasRefMoved(ctx context.Context, command *packp.Command) bool {
	conn, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return false
	}
	_ = conn.session.Close()
	return conn.refs.References[command.Name.String()] != command.Old
}
