"""What a project folder holds."""

from __future__ import annotations

import json

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.cpp.firmware import FIRMWARE_IMAGE
from hls4ml_q.backends.cpu.files import EMULATOR_FOLDER, emulator_files, header_files, recorded_tensors
from hls4ml_q.backends.registry import get_backend
from hls4ml_q.backends.vendor.board import board_files, zynq_board
from hls4ml_q.backends.vendor.scripts import ip_version
from hls4ml_q.backends.verilog.loader import loader_ip_files
from hls4ml_q.backends.vhdl import vhdl_files
from hls4ml_q.description import DESCRIPTION_FILE, Description, Stream
from hls4ml_q.host.image import IMAGE_FILE, WeightImage
from hls4ml_q.project.bench import bench_data_files
from hls4ml_q.project.recipe import recipe_files
from hls4ml_q.schedule.estimate import estimate


def describe(design: Design) -> Description:
    schedule = design.schedule
    return Description(
        folder=design.folder,
        interface=schedule.interface,
        estimate=estimate(schedule),
        name=design.name,
        backend=design.config.config["Backend"],
        io_type=schedule.io_type,
        family=schedule.device.family.name,
        board=schedule.device.board.name if schedule.device.board else None,
        ip_version=ip_version(design),
        has_board_script=bool(zynq_board(design)),
        tensors=recorded_tensors(design.graph),
        emulator_data=EMULATOR_FOLDER,
        streams=tuple(Stream(link.name, link.writer, link.reader, link.depth, link.needed) for link in schedule.links),
        # It could do a whole frame, with nothing overlapping.
        patience=100 + sum(stage.cycles * (stage.latency + 2) for stage in schedule.stages),
        weight_ports=schedule.weight_ports,
        engine_memory=schedule.engine.engine.external_memory if schedule.engine else None,
    )


def project_files(design: Design) -> dict[str, bytes]:
    description = describe(design)
    files = {
        **recipe_files(design),
        DESCRIPTION_FILE: description.to_json(),
        "ports.json": description.interface.to_json() + "\n",
        "estimate.json": json.dumps(description.estimate, indent=1) + "\n",
        **emulator_files(design.name, design.graph),
        **header_files(),
        **bench_data_files(design),
        **board_files(design),
        **vhdl_files(design),
        **get_backend(description.backend).files(design),
    }
    if design.interface.loads and IMAGE_FILE not in files:  # the firmware is the hardware
        image = files[FIRMWARE_IMAGE]
        assert isinstance(image, bytes)
        files |= {IMAGE_FILE: image, **loader_ip_files(design, WeightImage.from_bytes(image))}
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
