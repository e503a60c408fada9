package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// A daemon that takes this long over a call that does no waiting is hung.
const quickCallTimeout = 5 * time.Second

// A change may have to wait for the disk, the router, or for Windows to finish making an adapter.
const slowCallTimeout = 40 * time.Second

// Client calls a daemon.
type Client struct {
	path string
	http *http.Client
}

// NewClient returns a client of the daemon at the socket path.
func NewClient(path string) *Client {
	return &Client{path: path, http: &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, path) },
	}}}
}

// Status describes the connection.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return quickCall[Status](ctx, c, http.MethodGet, "/v1/status")
}

// Disconnect returns the status that it ended.
func (c *Client) Disconnect(ctx context.Context) (Status, error) {
	return slowCall[Status](ctx, c, http.MethodPost, "/v1/disconnect")
}

// Invite returns the present room's invite.
func (c *Client) Invite(ctx context.Context) (Invite, error) {
	return quickCall[Invite](ctx, c, http.MethodGet, "/v1/invite")
}

// NewInvite retires the room's invite, and puts out any members that are named.
func (c *Client) NewInvite(ctx context.Context, remove []string) (Invite, error) {
	if len(remove) == 0 {
		return slowCall[Invite](ctx, c, http.MethodPost, "/v1/invite")
	}
	return slowCall[Invite](ctx, c, http.MethodDelete, "/v1/members?"+url.Values{"member": remove}.Encode())
}

// Members lists everyone who belongs to the room.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	return quickCall[[]Member](ctx, c, http.MethodGet, "/v1/members")
}

// Promote makes a member an owner.
func (c *Client) Promote(ctx context.Context, member string) ([]Member, error) {
	return slowCall[[]Member](ctx, c, http.MethodPost, "/v1/owners?member="+url.QueryEscape(member))
}

// Rename changes this PC's name in the room.
func (c *Client) Rename(ctx context.Context, name string) ([]Member, error) {
	return slowCall[[]Member](ctx, c, http.MethodPost, "/v1/name?name="+url.QueryEscape(name))
}

// Forget deletes a saved room.
func (c *Client) Forget(ctx context.Context, room string) (SavedRoom, error) {
	return slowCall[SavedRoom](ctx, c, http.MethodDelete, "/v1/saved?room="+url.QueryEscape(room))
}

// QoS measures the paths to members.
func (c *Client) QoS(ctx context.Context, request QoSRequest) ([]QoSResult, error) {
	query := url.Values{"member": request.Members, "probes": {strconv.Itoa(request.Probes)}, "bandwidth": {strconv.FormatBool(request.Bandwidth)}}
	return call[[]QoSResult](ctx, c, http.MethodGet, "/v1/qos?"+query.Encode())
}

// Allow opens ports in the present room, or closes them again.
func (c *Client) Allow(ctx context.Context, items []string, remove bool) (Allowed, error) {
	method := http.MethodPost
	if remove {
		method = http.MethodDelete
	}
	return quickCall[Allowed](ctx, c, method, "/v1/allow?"+url.Values{"port": items}.Encode())
}

// Examine fetches the doctor's evidence.
func (c *Client) Examine(ctx context.Context, tap bool) (Examination, error) {
	route := "/v1/doctor"
	if tap {
		route += "?adapter=tap"
	}
	return quickCall[Examination](ctx, c, http.MethodGet, route)
}

// Unblock lets the room past Windows Firewall's rules against the program on a port.
func (c *Client) Unblock(ctx context.Context, port string) (Unblocked, error) {
	return slowCall[Unblocked](ctx, c, http.MethodPost, "/v1/unblock?port="+url.QueryEscape(port))
}

// SelfTest takes a second or two, or half a minute where much fails.
func (c *Client) SelfTest(ctx context.Context) ([]Trial, error) {
	return slowCall[[]Trial](ctx, c, http.MethodPost, "/v1/selftest")
}

// Logging asks how much the daemon logs.
func (c *Client) Logging(ctx context.Context) (Logging, error) {
	return quickCall[Logging](ctx, c, http.MethodGet, "/v1/log")
}

// SetLogging holds until the daemon stops.
func (c *Client) SetLogging(ctx context.Context, wanted Logging) (Logging, error) {
	return quickCall[Logging](ctx, c, http.MethodPost, "/v1/log?detailed="+strconv.FormatBool(wanted.Detailed))
}

// Connect returns once traffic can flow. Ending ctx before then cancels the join.
func (c *Client) Connect(ctx context.Context, request ConnectRequest, progress func(string)) (Status, error) {
	request.Player = cmp.Or(request.Player, behindRoot())
	encoded, err := json.Marshal(request)
	if err != nil {
		return Status{}, err
	}
	body, err := c.open(ctx, http.MethodPost, "/v1/connect", bytes.NewReader(encoded))
	if err != nil {
		return Status{}, err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var event connectEvent
		switch err := decoder.Decode(&event); {
		case err != nil:
			return Status{}, c.unreachable(ctx, err)
		case event.Error != nil:
			return Status{}, event.Error
		case event.Status != nil:
			return *event.Status, nil
		}
		progress(event.Progress)
	}
}

func quickCall[T any](ctx context.Context, c *Client, method, route string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, quickCallTimeout)
	defer cancel()
	return call[T](ctx, c, method, route)
}

func slowCall[T any](ctx context.Context, c *Client, method, route string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, slowCallTimeout)
	defer cancel()
	return call[T](ctx, c, method, route)
}

func call[T any](ctx context.Context, c *Client, method, route string) (value T, err error) {
	body, err := c.open(ctx, method, route, nil)
	if err != nil {
		return value, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&value); err != nil {
		return value, c.unreachable(ctx, err)
	}
	return value, nil
}

// open returns the body of a successful answer.
func (c *Client) open(ctx context.Context, method, route string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://ghostlan"+route, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == nil {
		return nil, fault.Newf(fault.BadUsage, "the daemon refused the request as %s", response.Status).Fix("shorten it")
	}
	return nil, failure.Error
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	opErr, isOp := errors.AsType[*net.OpError](err)
	coded, isCoded := errors.AsType[*fault.Error](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return fault.Newf(fault.DaemonNotRunning, "the daemon at %s does not answer", c.path).Fix("restart it")
	case isCoded:
		return coded
	case errors.Is(err, fs.ErrPermission):
		return fault.Newf(fault.NoPermission, "no permission to reach the daemon at %s", c.path).Fix("use sudo, or make its folder readable")
	case isOp && opErr.Op != "dial", errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fault.New(fault.DaemonNotRunning, "the daemon hung up without an answer").Fix("see its log, and try again")
	default:
		return fault.Newf(fault.DaemonNotRunning, "the Ghostlan daemon is not running (no answer at %s)", c.path).Fix("%s", howToStart(c.path))
	}
}
