"""Measures the verdict of `irforge validate`: how many planted faults it catches, and how many sound models it fails.

Usage: python -m benchmarks.verdicts [--folder DIR] [--models …] [--kinds …] [--places …] [--sites N] [--against REV]

It sees irforge only as users do, through the command line and last-run.json.

Models (models.py, data.py). Each model of the corpus has its mean, scale and channel order built in, a few samples of
fitting data, default tolerances, and no adapter or metric. A sound model runs seven times: on its data and on seeded
inputs, each in FP16 on the CPU and MYRIAD, and in FP32 on the CPU; and on its data in INT8 on the CPU.

Faults (faults.py). Each is one edit of an IR, which the store then gives as the tool's result. There are three places:
the converted FP16 IR, the FP32 IR before it is quantised, and the INT8 IR after.
Sites come from a seed of the model's name and the kind of fault, whatever their effect. Layers inside a loop or a
branch, and recurrent cells, are not sites. A faulty model runs on the sound one's data, on the CPU and MYRIAD.
GTCRN's blobs, sound or faulty, take minutes each, and are built only with `--slow`.

Slips (slips.py). Each is a mistake in a model's table or data, which the reference shares. All count as harmful, and
one is caught if any of the model's tasks fails. The annotations are model-labelled: they are the sound model's classes.

Predictions (predictions.py, detectors.py). The sound and the faulty IR run in FP32 on OpenVINO's CPU plugin, with no
code of irforge. A fault changes a prediction if, on any sample, an output is not finite, or:

    classes      the top class differs, where the sound one led the next by a probability of 0.05
    detections   a detection of either model, after NMS and 0.05 above the model's usual threshold, has no candidate in
                 the other that reaches the threshold, has its class, overlaps it by an IoU of 0.9, and has its
                 landmarks within 2% of the picture
    landmarks    one moves by over 2% of the picture
    pictures     PSNR against the sound output is under 35 dB
    signals      the ratio of the sound output to the error is under 20 dB: speech spectra, pitch and durations
    speech       the probability crosses 0.5, where the sound one was 0.05 away from it
    label maps   over 1% of the pixels change; for a mask, cut at 0.5

Verdicts (builds.py). A fault is caught if its validate task fails. A task that is skipped, never ran the artifact, or
says that it compared nothing has no verdict, and is never counted as caught. A model that fails when sound would catch
every fault, so the rate is also given without such models. FP16 really harms FastestDet, so its FP16 runs are counted
apart: they may fail, but only with rounding as the cause and a cure. So are INT8 runs that exceed its limits.

The folder has a project for the sound models, and one for each kind of fault and site, such as
`here/FP16-wrong-mean-1`. Their stores keep the faults, so `irforge model=lenet` there repeats a case.
`--cases` lists all, with their projects.
"""
