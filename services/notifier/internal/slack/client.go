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
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

const defaultAPI = "https://slack.com/api"

// Slack's error codes, by what they mean for a message.
var (
	// badMessageCodes mean that Slack will never accept the message.
	badMessageCodes = []string{
		"invalid_payload", "invalid_blocks", "invalid_blocks_format", "invalid_attachments", "invalid_arguments",
		"msg_too_long", "msg_blocks_too_long", "no_text", "too_many_attachments",
	}
	// misconfiguredCodes may come with status 400, but mean that the destination's settings are wrong.
	misconfiguredCodes = []string{"user_not_found", "channel_not_found", "invalid_token", "no_team", "no_service"}
	// lostThreadCodes mean that the thread is deleted or takes no replies.
	lostThreadCodes = []string{
		"thread_not_found", "invalid_thread_ts", "cannot_reply_to_message",
		"restricted_action_thread_locked", "restricted_action_non_threadable_channel",
	}
)

// adviceByCode tells the user how to fix the common errors.
var adviceByCode = map[string]string{
	"not_in_channel":    "invite the app to the channel",
	"channel_not_found": "check the channel, and invite the app if it is private",
	"missing_scope":     "the token needs chat:write",
}

// errorCodePattern is the form of Slack's error codes. No other text from a reply is quoted in an error, because a
// proxy's error page may contain the secret URL.
var errorCodePattern = regexp.MustCompile(`^[a-z_]{1,60}$`)

var errLostThread = errors.New("the thread takes no replies")

// CheckSecrets returns an error if the webhook's URL or the bot's token is unreadable or malformed.
func (c *Channel) CheckSecrets() error {
	_, _, err := c.readEndpoint()
	return err
}

// readEndpoint reads the secrets, and returns the URL and the headers of a request that posts a message.
func (c *Channel) readEndpoint() (*url.URL, http.Header, error) {
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	if !c.isBot() {
		address, err := post.ReadURL("the Slack webhook", c.settings.Webhook)
		return address, header, err
	}
	token, err := c.settings.Token.Read()
	if err != nil {
		return nil, nil, fmt.Errorf("the Slack token: %w", err)
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return nil, nil, errors.New("the Slack token: it is empty")
	}
	header.Set("Authorization", "Bearer "+token)
	api := cmp.Or(string(c.settings.API), defaultAPI)
	address, err := post.ReadURL("Slack's api", config.Literal(api+"/chat.postMessage"))
	return address, header, err
}

// postMessage waits for the rate limiter and makes one attempt to post a message. It returns the message's id,
// which is empty for an incoming webhook.
func (c *Channel) postMessage(ctx context.Context, m message) (string, error) {
	address, header, err := c.readEndpoint()
	if err != nil {
		return "", err
	}
	m.Channel = c.settings.Channel
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		return "", err
	}
	now := c.client.Clock.Now()
	delay := c.limiter.ReserveN(now, 1).DelayFrom(now)
	if err := retry.Wait(ctx, c.client.Clock, delay); err != nil {
		return "", err
	}
	reply, err := c.client.Post(ctx, address, header, body.Bytes())
	if err != nil {
		return "", fmt.Errorf("reaching Slack: %w", err)
	}
	if c.isBot() {
		return parseBotReply(reply, m.Thread)
	}
	return "", checkWebhookReply(reply)
}

// checkWebhookReply returns an error unless an incoming webhook accepted the message.
func checkWebhookReply(reply post.Reply) error {
	body := strings.TrimSpace(string(reply.Body))
	// An HTML page comes not from Slack but from something in between, such as a proxy that wants a login.
	isHTML := strings.HasPrefix(body, "<")
	if reply.IsSuccess() && !isHTML {
		return nil
	}
	return newRefusedError(reply, body)
}

// parseBotReply returns the message id from a reply of chat.postMessage. thread is where the message was posted.
func parseBotReply(reply post.Reply, thread string) (string, error) {
	var answer struct {
		OK    bool   `json:"ok"`
		Error string `json:"error"`
		TS    string `json:"ts"`
	}
	err := json.Unmarshal(reply.Body, &answer)
	if err == nil && reply.IsSuccess() && answer.OK {
		return answer.TS, nil
	}
	if thread != noThread && slices.Contains(lostThreadCodes, answer.Error) {
		return "", errLostThread
	}
	return "", newRefusedError(reply, answer.Error)
}

// newRefusedError describes a reply other than success. code is the text in the place of Slack's error code.
func newRefusedError(reply post.Reply, code string) error {
	isCode := errorCodePattern.MatchString(code)
	answer := strconv.Itoa(reply.Status)
	switch {
	case isCode && reply.IsSuccess():
		answer = code
	case isCode:
		answer += " " + code
	case reply.IsSuccess():
		answer += ", but not as Slack does; check the address and any proxy"
	}
	if advice := adviceByCode[code]; advice != "" {
		answer += "; " + advice
	}
	return &post.RefusedError{
		Server:     "Slack",
		Answer:     answer,
		RetryAfter: reply.RetryAfter,
		IsFinal:    isBadMessage(reply.Status, code),
	}
}

// isBadMessage reports whether the message itself caused a refusal. Any other failure lies with the destination and
// may be fixed, so the message is retried.
func isBadMessage(status int, code string) bool {
	if slices.Contains(badMessageCodes, code) || status == http.StatusRequestEntityTooLarge {
		return true
	}
	return status == http.StatusBadRequest &&
		errorCodePattern.MatchString(code) &&
		!slices.Contains(misconfiguredCodes, code)
}
