package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/notifier/internal/post"
)

const publicAPI = "https://slack.com/api"

var (
	// finalCodes blame the message, as does a 400 unless it has one of setUpCodes. Any other failure is the destination's, and may be mended.
	finalCodes = []string{
		"invalid_payload", "invalid_blocks", "invalid_blocks_format", "invalid_attachments", "invalid_arguments",
		"msg_too_long", "msg_blocks_too_long", "no_text", "too_many_attachments",
	}
	setUpCodes      = []string{"user_not_found", "channel_not_found", "invalid_token", "no_team", "no_service"}
	lostThreadCodes = []string{"thread_not_found", "invalid_thread_ts", "cannot_reply_to_message", "restricted_action_thread_locked", "restricted_action_non_threadable_channel"}
	advice          = map[string]string{
		"not_in_channel":    "invite the app to the channel",
		"channel_not_found": "check the channel, and invite the app if it is private",
		"missing_scope":     "the token needs chat:write",
	}
	// Only what has this form is repeated in errors: a proxy's page may quote the URL.
	errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

	errLostThread = errors.New("the thread takes no replies")
)

// Check reads its secrets.
func (c *Channel) Check() error {
	_, _, err := c.endpoint()
	return err
}

func (c *Channel) endpoint() (*url.URL, http.Header, error) {
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	if !c.hasThreads() {
		address, err := post.Address("the Slack webhook", c.slack.Webhook)
		return address, header, err
	}
	token, err := c.slack.Token.Read()
	token = strings.TrimSpace(token)
	if err != nil || token == "" {
		return nil, nil, fmt.Errorf("the Slack token: %w", cmp.Or(err, errors.New("it is empty")))
	}
	header.Set("Authorization", "Bearer "+token)
	address, err := post.Address("Slack's api", config.Literal(cmp.Or(string(c.slack.API), publicAPI)+"/chat.postMessage"))
	return address, header, err
}

// post makes one attempt, in its turn. It returns the message's id, which only a bot is told.
func (c *Channel) post(ctx context.Context, m message) (string, error) {
	address, header, err := c.endpoint()
	if err != nil {
		return "", err
	}
	m.Channel = c.slack.Channel
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		return "", err
	}
	now := c.client.Clock.Now()
	if err := httpclient.Wait(ctx, c.client.Clock, c.pace.ReserveN(now, 1).DelayFrom(now)); err != nil {
		return "", err
	}
	reply, err := c.client.Post(ctx, address, header, body.Bytes())
	if err != nil {
		return "", fmt.Errorf("reaching Slack: %w", err)
	}
	if !c.hasThreads() {
		// A page is from something in between, such as a proxy that wants a login.
		if reply.IsSuccess() && !bytes.HasPrefix(bytes.TrimSpace(reply.Body), []byte("<")) {
			return "", nil
		}
		return "", refusal(reply, strings.TrimSpace(string(reply.Body)))
	}
	var answer struct {
		OK        bool
		Error, TS string
	}
	switch err := json.Unmarshal(reply.Body, &answer); {
	case err == nil && reply.IsSuccess() && answer.OK:
		return answer.TS, nil
	case m.Thread != "" && slices.Contains(lostThreadCodes, answer.Error):
		return "", errLostThread
	}
	return "", refusal(reply, answer.Error)
}

func refusal(reply post.Reply, code string) error {
	isCode := errorCode.MatchString(code)
	refused := &post.RefusedError{
		Who: "Slack", Answer: strconv.Itoa(reply.Status), RetryAfter: reply.RetryAfter,
		IsFinal: slices.Contains(finalCodes, code) || reply.Status == http.StatusRequestEntityTooLarge ||
			reply.Status == http.StatusBadRequest && isCode && !slices.Contains(setUpCodes, code),
	}
	switch {
	case isCode && reply.IsSuccess():
		refused.Answer = code
	case isCode:
		refused.Answer += " " + code
	case reply.IsSuccess():
		refused.Answer += ", but not as Slack does; check the address and any proxy"
	}
	if advice[code] != "" {
		refused.Answer += "; " + advice[code]
	}
	return refused
}
