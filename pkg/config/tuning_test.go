package config

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestTuningCountsOnlyFromAClass(t *testing.T) {
	class := opaque(fromClass, `"tuning":{"interrupts":"Move","wakeLatency":"20 us"}`)
	granted := v1alpha1.Tuning{Interrupts: v1alpha1.InterruptsMove, WakeLatency: &metav1.Duration{Duration: 20 * time.Microsecond}}
	for _, test := range []struct {
		name    string
		configs configs
		want    v1alpha1.Tuning
		own     bool
	}{
		{"a class's", configs{class}, granted, false},
		{"a claim's", configs{opaque(fromClaim, `"tuning":{"interrupts":"Move"}`)}, v1alpha1.Tuning{}, true},
		{"a claim's on top of a class's", configs{class, opaque(fromClaim, `"tuning":{"interrupts":"Keep","realtimePriority":99}`)}, granted, true},
		{"a claim's malformed one", configs{class, opaque(fromClaim, `"tuning":["all"]`)}, granted, true},
		{"a claim's with blanks in its name", configs{opaque(fromClaim, `" tuning ":{"realtimePriority":99}`)}, v1alpha1.Tuning{}, true},
		{"a claim's that is merged in", configs{opaque(fromClaim, `<<: {"tuning":{"realtimePriority":99}}`)}, v1alpha1.Tuning{}, true},
		{"a claim's null", configs{class, opaque(fromClaim, `"tuning":null`)}, granted, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			all := slices.Concat(test.configs, configs{opaque(fromClaim, `"threads":"Spread"`)})
			result := resourceapi.DeviceRequestAllocationResult{Request: "main"}
			got, err := ForResult(all, result)
			if diff := cmp.Diff(test.want, got.Tuning); diff != "" || err != nil || got.Threads != v1alpha1.ThreadsSpread {
				t.Errorf("error %v, threads %s; tuning (-want +got):\n%s", err, got.Threads, diff)
			}
			if own := HasOwnTuning(all, result); own != test.own {
				t.Errorf("HasOwnTuning is %t, want %t", own, test.own)
			}
		})
	}
	if _, err := DecodeAnnotation("tuning: {interrupts: Move}"); !errors.Is(err, ErrTuningInClaim) {
		t.Errorf("a pod's annotation gives the error %v, want %v", err, ErrTuningInClaim)
	}
}

func TestBadTuningIsRefusedByName(t *testing.T) {
	for fields, want := range map[string]string{
		`"interrupts":"Keep","loadBalancing":"Enabled","wakeLatency":0,"governor":"powersave","realtimePriority":"99"`: "",

		`"interrupts":"move"`:         `tuning.interrupts: found "move"; write Move or Keep`,
		`"interrupt":"Move"`:          `did you mean "interrupts"`,
		`"loadBalancing":false`:       "tuning.loadBalancing: found",
		`"wakeLatency":20`:            `tuning.wakeLatency: "20" is not a time`,
		`"wakeLatency":"-1us"`:        "tuning.wakeLatency: -1µs is not between",
		`"wakeLatency":"1h"`:          "tuning.wakeLatency: 1h0m0s is not between",
		`"wakeLatency":{"us":1}`:      "tuning.wakeLatency: a mapping is not a time",
		`"governor":"../performance"`: `tuning.governor: found "../performance"`,
		`"realtimePriority":100`:      "tuning.realtimePriority: found 100",
		`"realtimePriority":-1`:       "tuning.realtimePriority: found -1",
		`"realtimePriority":"high"`:   "tuning.realtimePriority: found",
	} {
		err := CheckParameters(opaque(fromClass, `"tuning":{`+fields+`}`).Opaque.Parameters.Raw, InClass)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %q", fields, err, want)
		}
	}
}
