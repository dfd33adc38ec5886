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

// An agent is a scanner that runs inside a cluster, and reports observations to the scanner of a central installation,
// the main installation. It uses plain NATS requests and no JetStream, so it needs permissions for only two subjects.
const (
	observationSubjectPrefix = "pawl.observations."
	inboxSubjectPrefix       = "pawl.inbox."
	// maxParts bounds an observation at 64 MiB.
	maxParts       = 128
	receiptTimeout = 15 * time.Second
)

// AgentInbox returns the prefix of the subjects on which a cluster's agent gets its receipts.
func AgentInbox(cluster string) string { return inboxSubjectPrefix + cluster }

// EncodeObservation encodes an observation, and returns the hash of the encoding together with the encoding.
func EncodeObservation(observation *pawlv1.Observation) (digest string, data []byte, err error) {
	data, err = encode(observation)
	return fmt.Sprintf("%x", sha256.Sum256(data)), data, err
}

// ReportObservation sends the digest of an observation to the main installation, and then the observation itself if the
// main installation lacks it. It returns the time after which the main installation expects the next report.
func ReportObservation(
	ctx context.Context, conn *nats.Conn, cluster string, observation *pawlv1.Observation,
) (time.Duration, error) {
	digest, data, err := EncodeObservation(observation)
	if err != nil {
		return 0, err
	}
	receipt, err := sendPart(ctx, conn, cluster, &pawlv1.ObservationPart{Digest: digest})
	if err != nil || !receipt.GetResend() {
		return receipt.GetHeartbeat().AsDuration(), err
	}
	chunks := slices.Collect(slices.Chunk(data, chunkSize))
	for i, chunk := range chunks {
		part := &pawlv1.ObservationPart{Digest: digest, Index: int32(i), Count: int32(len(chunks)), Data: chunk}
		receipt, err = sendPart(ctx, conn, cluster, part)
		if err != nil {
			return 0, err
		}
		if receipt.GetResend() {
			return 0, errors.New("the main installation has lost the start of the observation")
		}
	}
	return receipt.GetHeartbeat().AsDuration(), nil
}

func sendPart(
	ctx context.Context, conn *nats.Conn, cluster string, part *pawlv1.ObservationPart,
) (*pawlv1.ObservationReceipt, error) {
	data, err := encode(part)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, observationSubjectPrefix+cluster, data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, fmt.Errorf("no scanner listens for cluster %s; "+
			"the main installation's configuration needs it, with agent: true", cluster)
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

// ReportHandler records an agent's observation. The observation is nil if the agent sent only the digest. The handler
// then records that the observation with that digest still holds, or sets Resend in the receipt to ask for it.
type ReportHandler func(ctx context.Context, digest string, observation *pawlv1.Observation) *pawlv1.ObservationReceipt

// ServeReports passes the reports of a cluster's agent to handle, until ctx ends.
func (b *Bus) ServeReports(ctx context.Context, cluster string, handle ReportHandler) error {
	requests, err := b.js.Conn().SubscribeSync(observationSubjectPrefix + cluster)
	if err != nil {
		return err
	}
	defer func() { _ = requests.Unsubscribe() }()
	var parts partBuffer
	for {
		request, err := requests.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		// The reply is published with the main installation's permissions, so an agent must not direct it to any other
		// subject.
		if !strings.HasPrefix(request.Reply, AgentInbox(cluster)+".") {
			continue
		}
		receipt := parts.add(ctx, request.Data, handle)
		if data, err := encode(receipt); err == nil {
			_ = request.Respond(data) // an agent that gets no receipt reports again
		}
	}
}

// partBuffer holds the parts of one observation that have arrived so far.
type partBuffer struct {
	digest   string
	received int32
	data     []byte
}

// add processes one encoded ObservationPart, and returns its receipt. It calls handle for a part that has only a
// digest, and for the part that completes an observation.
func (p *partBuffer) add(ctx context.Context, message []byte, handle ReportHandler) *pawlv1.ObservationReceipt {
	part, err := decode[*pawlv1.ObservationPart](message)
	if err != nil {
		return &pawlv1.ObservationReceipt{Error: err.Error()}
	}
	if part.GetCount() <= 0 {
		return handle(ctx, part.GetDigest(), nil)
	}
	if part.GetCount() > maxParts || len(part.GetData()) > chunkSize {
		const maxMiB = maxParts * chunkSize >> 20
		return &pawlv1.ObservationReceipt{Error: fmt.Sprintf("the observation is above the limit of %d MiB", maxMiB)}
	}
	if part.GetIndex() == 0 {
		*p = partBuffer{digest: part.GetDigest()}
	}
	if part.GetDigest() != p.digest || part.GetIndex() != p.received {
		return &pawlv1.ObservationReceipt{Resend: true}
	}
	p.received++
	p.data = append(p.data, part.GetData()...)
	if p.received < part.GetCount() {
		return &pawlv1.ObservationReceipt{}
	}
	observation, err := decode[*pawlv1.Observation](p.data)
	*p = partBuffer{}
	if err != nil {
		return &pawlv1.ObservationReceipt{Error: err.Error()}
	}
	return handle(ctx, part.GetDigest(), observation)
}
