package bare

import (
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage"
)

// lastTipRef names the last commit that was fetched. It is set only once all of the commit's objects are stored.
const lastTipRef plumbing.ReferenceName = "refs/heads/tip"

// depth is how many commits the first fetch into an empty clone asks for.
type depth int

const (
	wholeHistory depth = 0
	tipOnly      depth = 1
)

// transferError is a failure after the server was reached. Fetching into an empty clone may succeed.
type transferError struct{ cause error }

func (e transferError) Error() string { return e.cause.Error() }

func (e transferError) Unwrap() error { return e.cause }

// fetch brings the clone up to date. If the transfer fails, fetch discards the clone and tries once more.
func (c *Clone) fetch(ctx context.Context, depth depth) error {
	if err := c.limitPacks(maxPacks); err != nil {
		return err
	}
	err := c.fetchOnce(ctx, depth)
	if _, isTransferError := errors.AsType[transferError](err); !isTransferError || ctx.Err() != nil {
		return err
	}
	if err := c.discard(); err != nil {
		return err
	}
	return c.fetchOnce(ctx, depth)
}

// refetchWholeHistory replaces the clone with a clone that has all the history that the server has.
func (c *Clone) refetchWholeHistory(ctx context.Context) error {
	discardErr := c.discard()
	fetchErr := c.fetch(ctx, wholeHistory)
	return errors.Join(discardErr, fetchErr)
}

func (c *Clone) fetchOnce(ctx context.Context, depth depth) error {
	conn, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return err
	}
	defer func() { _ = conn.session.Close() }()
	ref, hash, err := c.resolveRef(conn.refs)
	if err != nil {
		return err
	}
	if err := c.download(ctx, conn, hash, depth); err != nil {
		return transferError{cause: explainError(err)}
	}
	commit, err := c.peelToCommit(hash)
	if err != nil {
		return transferError{cause: err}
	}
	c.ref = ref
	c.tip = commit
	c.remoteRefs = conn.refs.References
	c.isServerShallow = len(conn.refs.Shallows) > 0
	return nil
}

// download stores the objects of want in the clone, unless want is what the clone last fetched.
func (c *Clone) download(
	ctx context.Context, conn connection[transport.UploadPackSession], want plumbing.Hash, depth depth,
) error {
	have, _ := c.storage.Reference(lastTipRef) // an empty clone has no such ref
	if have != nil && have.Hash() == want {
		return nil
	}
	request, err := c.newUploadPackRequest(conn.refs.Capabilities, want, have, depth)
	if err != nil {
		return err
	}
	if err := c.storage.Init(); err != nil {
		return err
	}
	if err := fetchPack(ctx, conn.session, request, c.storage); err != nil {
		return err
	}
	// With exclusive access the storage caches its list of packs, so it must be reopened to see the new pack.
	_ = c.storage.Close()
	c.openStorage()
	return c.storage.SetReference(plumbing.NewHashReference(lastTipRef, want))
}

// newUploadPackRequest returns the request for want. have is the last fetched tip, or nil for an empty clone.
func (c *Clone) newUploadPackRequest(
	server *capability.List, want plumbing.Hash, have *plumbing.Reference, depth depth,
) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequestFromCapabilities(server)
	request.Wants = []plumbing.Hash{want}
	supportsShallow := server.Supports(capability.Shallow)
	if have != nil {
		shallows, err := c.storage.Shallow()
		if err != nil {
			return nil, err
		}
		request.Haves = []plumbing.Hash{have.Hash()}
		request.Shallows = shallows
	} else if supportsShallow {
		request.Depth = packp.DepthCommits(depth)
	}
	if supportsShallow {
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	return request, nil
}

// fetchPack sends a request, and stores the pack that the server answers with.
func fetchPack(
	ctx context.Context, session transport.UploadPackSession, request *packp.UploadPackRequest, into storage.Storer,
) error {
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Close() }()
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	if err := packfile.UpdateObjectStorage(into, pack); err != nil {
		return err
	}
	if len(response.Shallows) == 0 {
		return nil
	}
	return into.SetShallow(response.Shallows)
}
