package placement

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestMemberOf(t *testing.T) {
	labels := map[string]string{v1alpha1.LabelAppGroup: "shop", v1alpha1.LabelWorkload: "cart"}
	cart := func(peers ...string) *Member {
		return &Member{AppGroup: "shop", Workload: "cart", Peers: peers}
	}
	var many []string
	for i := range v1alpha1.MaxPeers + 1 {
		many = append(many, fmt.Sprintf("w%03d", i))
	}
	for _, test := range []struct {
		name    string
		labels  map[string]string
		peers   string
		want    *Member
		wantErr string
	}{
		{name: "peers without a group count for nothing", peers: "redis"},
		{name: "one label is not enough", labels: map[string]string{v1alpha1.LabelAppGroup: "shop"}},
		{name: "a member may have no peers", labels: labels, want: cart()},
		{name: "order, space and repeats do not matter", labels: labels, peers: "redis, front,,redis\r\n", want: cart("front", "redis")},
		{name: "a bad list leaves a member", labels: labels, peers: `["redis"]`, want: cart(), wantErr: "not a label value"},
		{name: "a long list is refused", labels: labels, peers: strings.Join(many, ","), want: cart(), wantErr: "more than 128"},
		{name: "what the controller writes is always read", labels: labels, peers: v1alpha1.FormatPeers(append([]string{"", "a,b", "w000"}, many...)), want: cart(many[:v1alpha1.MaxPeers]...)},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := MemberOf(test.labels, map[string]string{v1alpha1.AnnotationPeers: test.peers})
			if !reflect.DeepEqual(got, test.want) || (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %+v, %v; want %+v, %q", got, err, test.want, test.wantErr)
			}
		})
	}
}
