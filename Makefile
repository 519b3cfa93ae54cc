# Every target sets up .venv by itself, and can be run again to carry on where it stopped.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
# A folder from fetch-ecf. It is downloaded if it is not there; FROM names a mirror or a local copy.
CORPUS ?= runs/corpus
RUN ?= runs/ecf
# RECCON, GoEmotions and XED are downloaded too; OTHERS_FROM names a copy with reccon/, goemotions/ and xed/ in it.
OTHERS := runs/corpora
MIRROR := $(if $(OTHERS_FROM),--from "$(OTHERS_FROM)")
FEATURES := $(RUN)/features.h5
CLIPS := $(if $(MEDIA),--media "$(MEDIA)")
TRAINING := $(addprefix --train-on ,$(TRAIN_ON))

.PHONY: demo test test-all lint corpus ecf papers best ready reccon bench gpu-check

demo: $(INSTALLED)
	$(BIN)/python -m emocause.cli.demo runs/demo

# Two tests at a time, on a thread each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile
test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-all: $(INSTALLED)
	$(PYTEST)

# mypy does not follow setuptools' package-dir, so it is shown the folders under their installed names.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types/emocause
	for folder in cli data eval extract pipeline runtime slurm train; do ln -sfn ../../../$$folder build/types/emocause/$$folder; done
	MYPYPATH=build/types $(BIN)/mypy -p emocause
	MYPYPATH=build/types $(BIN)/mypy bench tools

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

corpus: $(INSTALLED)
	@ls "$(CORPUS)"/Subtask_2_test.json >/dev/null 2>&1 || test "$(origin CORPUS)" != file || \
		$(BIN)/fetch-ecf "$(CORPUS)" $(if $(FROM),--from "$(FROM)")

# The defaults on ECF. MEDIA=folder adds audio and video.
ecf: corpus
	$(BIN)/extract-features "$(CORPUS)" -o $(FEATURES) $(CLIPS)
	$(BIN)/fit-stages $(FEATURES) -o $(RUN)/model
	for subtask in 1 2; do \
		$(BIN)/predict-pairs --model $(RUN)/model $(FEATURES) --subtask $$subtask -o $(RUN)/Subtask_$${subtask}_pred.json && \
		$(BIN)/score-pairs $(FEATURES) $(RUN)/Subtask_$${subtask}_pred.json || exit 1; \
	done

# Both papers' tables, from text. ENCODER= swaps LastResort's text encoder, and SEEDS="0 1 2" adds seeds.
SEEDS ?= 0
GRID := $(BIN)/run-grid $(FEATURES) $(addprefix --seed ,$(SEEDS))
papers: corpus
	$(BIN)/extract-features "$(CORPUS)" -o $(FEATURES) --modality text
	$(BIN)/extract-features -o $(FEATURES) --modality text --preset petkaz
	$(BIN)/extract-features -o $(FEATURES) --modality text --preset lastresort $(if $(ENCODER),--encoder "$(ENCODER)")
	$(BIN)/label-emotions $(FEATURES) --split test --name zero-shot
	$(BIN)/label-emotions $(FEATURES) --split test --name few-shot --few-shot
	$(BIN)/tune-labeller $(FEATURES) -o $(RUN)/labeller --folds 1
	$(BIN)/label-emotions $(FEATURES) --split dev --split test --model $(RUN)/labeller
	$(GRID) -o $(RUN)/grid
	$(GRID) -o $(RUN)/grid-default-store --use text --system utterance --system bilstm --system bilstm-crf

# The strongest recipe. TRAIN_ON="train dev test" uses all of ECF 1.0, for the official test.
LARGE := FacebookAI/roberta-large
best: corpus
	$(BIN)/extract-features "$(CORPUS)" -o $(FEATURES) --modality text --encoder $(LARGE) --name large
	$(BIN)/tune-encoder $(FEATURES) -o $(RUN)/tuned-whole --encoder $(LARGE) --epochs 4 --learning-rate 2e-5 $(TRAINING)
	$(BIN)/tune-encoder $(FEATURES) -o $(RUN)/tuned-adapter --encoder $(LARGE) --epochs 4 --rank 16 --top-layer 22 --layers 16 \
		--seed 1 $(TRAINING)
	for name in whole adapter; do \
		$(BIN)/extract-features -o $(FEATURES) --modality text --encoder $(RUN)/tuned-$$name --name $$name || exit 1; \
	done
	$(BIN)/fit-stages $(FEATURES) -o $(RUN)/best --use large --use whole --use adapter $(TRAINING)
	for file in "$(CORPUS)"/Subtask_2_*.json; do \
		split=$${file##*_}; split=$${split%.json}; test $$split != train || continue; \
		for subtask in 1 2; do \
			$(BIN)/predict-pairs --model $(RUN)/best $(FEATURES) --split $$split --subtask $$subtask \
				-o $(RUN)/best-predictions/$$split/Subtask_$${subtask}_pred.json || exit 1; \
		done; \
	done

# The model that predict-pairs uses when it is given none. Its adapter learns from single lines, then from conversations,
# and last from idioms and emoji.
READY := runs/ready
RECCON := $(OTHERS)/reccon/dailydialog
TUNE := $(BIN)/tune-encoder $(READY)/tuning.h5 --train-on lines --train-on reccon
ready: corpus
	$(BIN)/python tools/ready_corpus.py "$(CORPUS)" $(OTHERS) $(MIRROR)
	$(BIN)/extract-features "$(CORPUS)"/Subtask_2_train.json "$(CORPUS)"/Subtask_2_dev.json \
		reccon=$(RECCON)_train.json $(RECCON)_valid.json lines=$(OTHERS)/lines.json statements=$(OTHERS)/statements.json \
		idioms=$(OTHERS)/idioms.json -o $(READY)/tuning.h5 --modality text --encoder $(LARGE) --prepare
	$(TUNE) -o $(READY)/first --encoder $(LARGE) --rank 16 --top-layer 22 --layers 16 --epochs 1 --batch-size 22 \
		--share lines=0.8 --share reccon=0.15
	$(TUNE) -o $(READY)/second --encoder $(READY)/first --batch-size 10 --train-on train --train-on statements \
		--share reccon=0.6 --share lines=0.06
	$(TUNE) -o $(READY)/third --encoder $(READY)/second --epochs 1 --batch-size 14 --learning-rate 2e-4 \
		--train-on train --train-on statements --train-on idioms --share train=0.8 --share reccon=0.7 --share lines=0.03 \
		--spelling "ecf, emoji named"
	$(BIN)/extract-features "$(CORPUS)"/Subtask_?_train.json "$(CORPUS)"/Subtask_?_dev.json \
		$(RECCON)_valid.json dev=$(OTHERS)/rewritten.json -o $(READY)/features.h5 --modality text --encoder $(READY)/third
	$(BIN)/fit-stages $(READY)/features.h5 -o pipeline/ready

# RECCON's DailyDialog test: pairs, and then causal emotion entailment. MODEL=folder scores another than the ready one.
PREDICT_RECCON := $(BIN)/predict-pairs $(RECCON)_test.json $(if $(MODEL),--model "$(MODEL)")
reccon: $(INSTALLED)
	$(BIN)/python tools/fetch_reccon.py $(OTHERS)/reccon $(MIRROR)
	$(PREDICT_RECCON) -o runs/reccon/pairs.json
	$(BIN)/score-pairs $(RECCON)_test.json runs/reccon/pairs.json
	$(PREDICT_RECCON) --given-emotions -o runs/reccon/given.json
	$(BIN)/score-pairs $(RECCON)_test.json runs/reccon/given.json

# FOOTAGE is any short real video with sound. ONLY="text whisper" picks cases.
bench: corpus
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m bench --corpus "$(CORPUS)" $(if $(FOOTAGE),--footage "$(FOOTAGE)") $(ONLY)

# TEXT is a corpus to time, such as ECF, and FOOTAGE a video.
gpu-check: $(INSTALLED)
	$(BIN)/python -m bench.gpu_check $(if $(TEXT),--corpus "$(TEXT)") $(if $(FOOTAGE),--footage "$(FOOTAGE)")
