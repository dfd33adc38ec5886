package bare

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage"
)

const (
	// lastTip is set only once all of a commit's objects are stored.
	lastTip plumbing.ReferenceName = "refs/heads/tip"
	// Each fetch adds a pack, and go-git cannot repack a shallow clone.
	maxPacks = 100
)

type depth int

const (
	wholeHistory depth = 0
	tipOnly      depth = 1
)

// transferError is a failure after the server was reached, which a fresh clone may mend.
type transferError struct{ error }

func (e transferError) Unwrap() error { return e.error }

func (c *Clone) sync(ctx context.Context, depth depth) error {
	if packs, err := c.storage.ObjectPacks(); err != nil || len(packs) > maxPacks {
		if err := c.discard(); err != nil {
			return err
		}
	}
	err := c.fetch(ctx, depth, false)
	if _, mendable := errors.AsType[transferError](err); !mendable || ctx.Err() != nil {
		return err
	}
	// Azure DevOps refuses a client without multi_ack. go-git can offer that only
	// when it has nothing to negotiate, which is so for a fresh clone.
	refusal, _ := errors.AsType[*statusError](err)
	multiACK := refusal != nil && refusal.code == http.StatusBadRequest
	if err := c.discard(); err != nil {
		return err
	}
	return c.fetch(ctx, depth, multiACK)
}

func (c *Clone) fetch(ctx context.Context, depth depth, multiACK bool) error {
	session, refs, err := connect(ctx, c.remote, transport.Transport.NewUploadPackSession)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	ref, want, err := c.pick(refs)
	if err != nil {
		return err
	}
	have, _ := c.storage.Reference(lastTip) // absent from a new clone
	if have == nil || have.Hash() != want {
		request, err := c.request(refs, want, have, depth)
		if err == nil && multiACK {
			err = request.Capabilities.Set(capability.MultiACK)
		}
		if err == nil {
			err = c.download(ctx, session, request)
		}
		if err != nil {
			return transferError{explain(err)}
		}
	}
	commit, err := c.commitAt(want)
	if err != nil {
		return transferError{err}
	}
	c.ref = ref
	c.tip = commit
	c.refs = refs.References
	c.hasShallowServer = len(refs.Shallows) > 0
	return nil
}

func (c *Clone) request(refs *packp.AdvRefs, want plumbing.Hash, have *plumbing.Reference, depth depth) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Wants = []plumbing.Hash{want}
	canBeShallow := refs.Capabilities.Supports(capability.Shallow)
	var err error
	if have != nil {
		request.Haves = []plumbing.Hash{have.Hash()}
		request.Shallows, err = c.storage.Shallow()
		if err != nil {
			return nil, err
		}
	} else if canBeShallow {
		request.Depth = packp.DepthCommits(depth)
	}
	if canBeShallow {
		err = request.Capabilities.Set(capability.Shallow)
	}
	return request, err
}

func (c *Clone) download(ctx context.Context, session transport.UploadPackSession, request *packp.UploadPackRequest) error {
	if err := c.storage.Init(); err != nil {
		return err
	}
	if err := receive(ctx, session, request, c.storage); err != nil {
		return err
	}
	// With exclusive access the storage remembers which packs there were.
	_ = c.storage.Close()
	c.openStorage()
	return c.storage.SetReference(plumbing.NewHashReference(lastTip, request.Wants[0]))
}

func receive(ctx context.Context, session transport.UploadPackSession, request *packp.UploadPackRequest, into storage.Storer) error {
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
	if err := packfile.UpdateObjectStorage(into, pack); err != nil || len(response.Shallows) == 0 {
		return err
	}
	return into.SetShallow(response.Shallows)
}
