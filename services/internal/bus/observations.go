package bus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A scanner inside a cluster uses plain requests and no JetStream, so that two subjects are all that it need be allowed.
const (
	observationPrefix = "pawl.observations."
	inboxPrefix       = "pawl.inbox."
	// maxParts bounds an observation at 64 MiB.
	maxParts       = 128
	receiptTimeout = 15 * time.Second
)

// Inbox starts the subjects on which a cluster's scanner gets its receipts.
func Inbox(cluster string) string { return inboxPrefix + cluster }

// Digest encodes an observation, and names it by its content.
func Digest(observation *pawlv1.Observation) (digest string, data []byte, err error) {
	data, err = encode(observation)
	return fmt.Sprintf("%x", sha256.Sum256(data)), data, err
}

// Report tells the hub of an observation, and sends it only if the hub lacks it. It returns how soon to report again.
func Report(ctx context.Context, conn *nats.Conn, cluster string, observation *pawlv1.Observation) (time.Duration, error) {
	digest, data, err := Digest(observation)
	if err != nil {
		return 0, err
	}
	receipt, err := sendPart(ctx, conn, cluster, &pawlv1.ObservationPart{Digest: digest})
	if err != nil || !receipt.GetResend() {
		return receipt.GetHeartbeat().AsDuration(), err
	}
	chunks := slices.Collect(slices.Chunk(data, chunkSize))
	for i, chunk := range chunks {
		receipt, err = sendPart(ctx, conn, cluster, &pawlv1.ObservationPart{Digest: digest, Index: int32(i), Count: int32(len(chunks)), Data: chunk})
		if err != nil {
			return 0, err
		}
		if receipt.GetResend() {
			return 0, errors.New("the hub has lost the start of the observation")
		}
	}
	return receipt.GetHeartbeat().AsDuration(), nil
}

func sendPart(ctx context.Context, conn *nats.Conn, cluster string, part *pawlv1.ObservationPart) (*pawlv1.ObservationReceipt, error) {
	data, err := encode(part)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, observationPrefix+cluster, data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, fmt.Errorf("no scanner listens for cluster %s; the hub's configuration needs it, with agent: true", cluster)
	}
	if err != nil {
		return nil, errors.Join(err, conn.LastError())
	}
	receipt, err := decode[*pawlv1.ObservationReceipt](reply.Data)
	if err == nil && receipt.GetError() != "" {
		err = errors.New(receipt.GetError())
	}
	return receipt, err
}

// Take records an observation. Given nil, it records that the one with that digest still holds, or asks for it.
type Take func(ctx context.Context, digest string, observation *pawlv1.Observation) *pawlv1.ObservationReceipt

// ServeReports takes a cluster's reports until ctx ends.
func (b *Bus) ServeReports(ctx context.Context, cluster string, take Take) error {
	requests, err := b.js.Conn().SubscribeSync(observationPrefix + cluster)
	if err != nil {
		return err
	}
	defer func() { _ = requests.Unsubscribe() }()
	var parts assembly
	for {
		request, err := requests.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		// The reply goes out with the hub's rights, so it must not be steered anywhere else.
		if !strings.HasPrefix(request.Reply, Inbox(cluster)+".") {
			continue
		}
		if receipt, err := encode(parts.add(ctx, request.Data, take)); err == nil {
			_ = request.Respond(receipt) // without one, it reports again
		}
	}
}

// assembly is the parts of one observation that have come so far.
type assembly struct {
	digest string
	count  int32
	data   []byte
}

func (a *assembly) add(ctx context.Context, message []byte, take Take) *pawlv1.ObservationReceipt {
	part, err := decode[*pawlv1.ObservationPart](message)
	switch {
	case err != nil:
		return &pawlv1.ObservationReceipt{Error: err.Error()}
	case part.GetCount() <= 0:
		return take(ctx, part.GetDigest(), nil)
	case part.GetCount() > maxParts || len(part.GetData()) > chunkSize:
		return &pawlv1.ObservationReceipt{Error: fmt.Sprintf("the observation is above the limit of %d MiB", maxParts*chunkSize>>20)}
	case part.GetIndex() == 0:
		*a = assembly{digest: part.GetDigest()}
	case part.GetDigest() != a.digest || part.GetIndex() != a.count:
		return &pawlv1.ObservationReceipt{Resend: true}
	}
	a.count = a.count + 1
	a.data = append(a.data, part.GetData()...)
	if a.count < part.GetCount() {
		return &pawlv1.ObservationReceipt{}
	}
	observation, err := decode[*pawlv1.Observation](a.data)
	*a = (assembly{})
	if err != nil {
		return &pawlv1.ObservationReceipt{Error: err.Error()}
	}
	return take(ctx, part.GetDigest(), observation)
}
