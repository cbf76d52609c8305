#!/bin/sh
# Writes the simulated logs of sample_logs/ into the folder $1, byte for byte the same each time.
set -eu
side_files=$(cd "$(dirname "$0")/../sample_logs" && pwd)
cd "$1"

simulate() {
    rm -f "$2" "$2.pub"
    auditcli simulate "$@"
}

simulate market honest.jsonl --rounds 1500 --agents 6 --seed 1
simulate market unfair.jsonl --rounds 400 --agents 6 --seed 2 --unfairness payment --strength 0.5
simulate market underpaying.jsonl --rounds 60 --agents 6 --seed 3 --fault underpayment --sign-every 1
simulate market tampered.jsonl --rounds 60 --agents 6 --seed 4 --fault tampered --sign-every 1
simulate market payments.csv --rounds 45 --agents 6 --seed 5

simulate provider fair_provider.jsonl.gz --rounds 2400 --seed 1 --rate north=0.62 --rate south=0.6 --rate west=0.61
simulate provider biased_provider.jsonl.gz --rounds 1000 --seed 2 --rate north=0.6 --rate south=0.3
simulate provider mixing_provider.jsonl.gz --rounds 600 --seed 5 --mix "$side_files/prohibited.csv"
simulate provider declaring_provider.jsonl.gz --rounds 400 --seed 4 --mix "$side_files/declared.csv"

simulate lottery lottery.jsonl --rounds 250 --seed 1 --shade 0.2
simulate lottery lottery-lapse.jsonl --rounds 60 --seed 2 --fault low-rate
