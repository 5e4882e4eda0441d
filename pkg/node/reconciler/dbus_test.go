package reconciler

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// mock plays systemd on its private socket under a new host root, and sends the call that
// it receives to the returned channel. It answers with the error named refusal, if that is not empty.
func mock(t *testing.T, refusal string) (Systemd, <-chan *dbus.Message) {
	t.Chdir(t.TempDir()) // The absolute path could be too long for a socket.
	if err := os.MkdirAll("run/systemd", 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", "run/systemd/private")
	if err != nil {
		t.Fatal(err)
	}
	calls, done := make(chan *dbus.Message, 1), make(chan struct{})
	t.Cleanup(func() { _ = listener.Close(); <-done })
	go func() {
		defer close(done)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if err := serve(conn, refusal, calls); err != nil {
			t.Errorf("mock systemd: %v", err)
		}
	}()
	return SystemdAt("."), calls
}

func serve(conn net.Conn, refusal string, calls chan<- *dbus.Message) error {
	in := bufio.NewReader(conn)
	if err := authenticate(in, conn); err != nil {
		return err
	}
	call, err := dbus.DecodeMessage(in)
	if err != nil {
		return err
	}
	calls <- call
	reply := &dbus.Message{Type: dbus.TypeMethodReply, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}}
	if refusal != "" {
		reply.Type, reply.Headers[dbus.FieldErrorName] = dbus.TypeError, dbus.MakeVariant(refusal)
	}
	if err := reply.EncodeTo(conn, binary.LittleEndian); err != nil {
		return err
	}
	// This read ends only when the client closes the connection, which it must do after one call.
	_, err = io.Copy(io.Discard, in)
	return err
}

func authenticate(in *bufio.Reader, out io.Writer) error {
	for {
		line, err := in.ReadString('\n')
		answer := "ERROR"
		switch line = strings.Trim(line, "\x00\r\n"); {
		case err != nil || line == "BEGIN":
			return err
		case line == "AUTH":
			answer = "REJECTED EXTERNAL"
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			answer = "OK " + strings.Repeat("0", 32)
		}
		if _, err := fmt.Fprint(out, answer, "\r\n"); err != nil {
			return err
		}
	}
}

func TestSetTellsTheUnitItsValuesUntilItEnds(t *testing.T) {
	systemd, calls := mock(t, "")
	values := desired.Values{CPUs: mask.Of(0, 3, 17), Mems: mask.Of(1), Unthrottled: true, Memory: desired.Bound{Default: 1 << 30}}
	if done, err := systemd.Set(t.Context(), "/kubepods.slice/app.scope", values); !done || err != nil {
		t.Fatalf("got %t, %v", done, err)
	}

	call := <-calls
	var unit string
	var runtimeOnly bool
	var props []property
	if err := dbus.Store(call.Body, &unit, &runtimeOnly, &props); err != nil {
		t.Fatal(err)
	}
	got := []any{call.Headers[dbus.FieldMember].Value(), fmt.Sprint(call.Headers[dbus.FieldSignature].Value()), unit, runtimeOnly}
	for _, prop := range props {
		got = append(got, prop.Name, prop.Value.Value())
	}
	want := []any{
		"SetUnitProperties", "sba(sv)", "app.scope", true,
		"AllowedCPUs", []byte{0b1001, 0, 0b10},
		"AllowedMemoryNodes", []byte{0b10},
		"CPUQuotaPerSecUSec", uint64(math.MaxUint64),
		"MemoryMax", uint64(1 << 30),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the call (-want +got):\n%s", diff)
	}
}

func TestSetPassesOverWhatSystemdDoesNotManage(t *testing.T) {
	lifted := desired.Values{Unthrottled: true}
	for _, test := range []struct {
		name, path, refusal string
		values              desired.Values
		calls               int
	}{
		{"a cgroup of the cgroupfs driver", "/kubepods/pod1", "", lifted, 0},
		{"no values", "/pod.slice", "", desired.Values{}, 0},
		{"a unit that has ended", "/pod.slice", "org.freedesktop.systemd1.NoSuchUnit", lifted, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			systemd, calls := mock(t, test.refusal)
			if done, err := systemd.Set(t.Context(), test.path, test.values); done || err != nil || len(calls) != test.calls {
				t.Errorf("got %t, %v after %d calls, want false, nil after %d", done, err, len(calls), test.calls)
			}
		})
	}
	t.Run("a machine without systemd", func(t *testing.T) {
		t.Chdir(t.TempDir())
		if done, err := SystemdAt(".").Set(t.Context(), "/pod.slice", lifted); done || err != nil {
			t.Errorf("got %t, %v", done, err)
		}
	})
}

func TestRefusalNamesTheUnit(t *testing.T) {
	const denied = "org.freedesktop.DBus.Error.AccessDenied"
	systemd, _ := mock(t, denied)
	done, err := systemd.Set(t.Context(), "/pod.slice", desired.Values{Unthrottled: true})
	var refusal dbus.Error
	if done || !errors.As(err, &refusal) || refusal.Name != denied || !strings.Contains(err.Error(), "pod.slice") {
		t.Errorf("got %t, %v", done, err)
	}
}
