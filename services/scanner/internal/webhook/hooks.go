// Package webhook turns incoming webhooks into sweeps. A payload only selects among the
// repositories and sources that are known: nothing in it is fetched, stored or believed.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Route is the pattern that a Handler is served under.
const Route = "POST /hooks/{name}"

const (
	// maxBody leaves room for a push of many commits.
	maxBody     = 4 << 20
	bodyTimeout = 15 * time.Second
)

// sender is one kind of webhook.
type sender struct {
	isAuthentic func(d delivery, secret string) bool
	// read returns nothing for an event that gives no reason to look.
	read func(Fleet, delivery) (selection, error)
}

var senders = map[config.WebhookKind]sender{
	config.FromGitHub:    {hasHubSignature, Fleet.readGitHub},
	config.FromGitLab:    {hasGitLabToken, Fleet.readGitLab},
	config.FromGitea:     {hasGiteaSignature, Fleet.readGitea},
	config.FromHarbor:    {hasAuthorization, Fleet.readHarbor},
	config.FromDockerHub: {hasTokenInURL, Fleet.readDockerHub},
	config.FromRegistry:  {hasAuthorization, Fleet.readDistribution},
	config.FromAnything:  {hasTokenOrSignature, Fleet.readGeneric},
}

// Handler answers 2xx to every authentic, well-formed event, wanted or not: senders
// switch off a webhook that fails, or hold their later events behind it.
type Handler struct {
	env       server.Env
	fleet     Fleet
	debouncer *debouncer
}

// NewHandler returns a handler whose sweeps end with ctx, not with the request that caused them.
func NewHandler(ctx context.Context, env server.Env, fleet Fleet) *Handler {
	return &Handler{env: env, fleet: fleet, debouncer: newDebouncer(env.Clock, ctx.Done(), func(trace string, subjects []subject) error {
		ctx := telemetry.Resume(ctx, trace)
		err := fleet.sweep(ctx, subjects)
		if err != nil && ctx.Err() == nil {
			env.Log.WarnContext(ctx, "cannot start a webhook's scan", "error", err)
		}
		return err
	})}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // not every writer has one
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	answer, code, err := h.take(r)
	h.env.Telemetry.Add(r.Context(), telemetry.Webhooks, 1, telemetry.Code.Int(code))
	if err != nil {
		http.Error(w, err.Error(), code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // the sender may have gone
}

// take never logs the request's URL, which may hold a token.
func (h *Handler) take(r *http.Request) (*reply, int, error) {
	ctx := r.Context()
	body, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("a webhook's body may have %d MiB", maxBody>>20)
	} else if err != nil {
		return nil, http.StatusBadRequest, errors.New("the body did not arrive whole")
	}
	webhook := h.env.Config.Webhook(r.PathValue("name"))
	secret, err := webhook.Secret.Read()
	if err != nil {
		h.env.Log.WarnContext(ctx, "cannot check a webhook", "webhook", webhook.Name, "error", err)
		return nil, http.StatusServiceUnavailable, errors.New("the secret cannot be read")
	}
	from := senders[webhook.Kind]
	d := delivery{header: r.Header, query: r.URL.Query(), body: body}
	// A name that does not exist gets the same answer, so that names cannot be probed.
	if secret == "" || !from.isAuthentic(d, secret) {
		return nil, http.StatusUnauthorized, errors.New("the credential is missing or wrong, or no webhook has that name")
	}
	ctx, span := h.env.Telemetry.Answer(ctx, "webhook", r.Header.Get(telemetry.Header), attribute.String("webhook", webhook.Name))
	defer span.End()
	selected, err := from.read(h.fleet, d)
	if err != nil {
		h.env.Log.WarnContext(ctx, "refused a webhook", "webhook", webhook.Name, "error", err)
		return nil, http.StatusBadRequest, err
	}
	answer := h.fleet.describe(selected)
	if len(selected.subjects) == 0 {
		return answer, http.StatusOK, nil
	}
	if h.debouncer.trigger(telemetry.Parent(ctx), selected.subjects) != nil {
		return nil, http.StatusServiceUnavailable, errors.New("the scan could not be started; Pawl keeps trying")
	}
	h.env.Log.InfoContext(ctx, "took a webhook", "webhook", webhook.Name, "repositories", answer.Repositories, "sources", len(answer.Sources))
	return answer, http.StatusAccepted, nil
}
