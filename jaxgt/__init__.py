"""Learn an agent's state online by generate-and-test, in pure JAX.

These names are the public interface, with those of `jaxgt.hosts`, and of `jaxgt.plots`, which
loads matplotlib.
"""

from jaxgt._version import __version__
from jaxgt._xla.cpu import configure_cpu
from jaxgt.agents.builder import StateBuilder
from jaxgt.agents.linear import LinearAgent
from jaxgt.agents.memory.memory import Memory
from jaxgt.agents.predicting import AgentState
from jaxgt.agents.thesis.agent import ThesisAgent
from jaxgt.agents.thesis.types import ThesisParams
from jaxgt.agents.v1 import Agent
from jaxgt.agents.v2.agent import LeastSquaresAgent
from jaxgt.agents.v2.params import LeastSquaresParams
from jaxgt.agents.v2.wide import WideAgent
from jaxgt.automl.arithmetic.lstm import ArithmeticLstm
from jaxgt.automl.arithmetic.units import ArithmeticUnit
from jaxgt.automl.capsules.routing import CapsuleLayer
from jaxgt.automl.dnc.computer import Dnc
from jaxgt.automl.programs.finding import find_program
from jaxgt.automl.programs.machine import TapeMachine
from jaxgt.base import AgentInfo
from jaxgt.baselines.bptt import BpttAgent
from jaxgt.baselines.ccn import CcnAgent
from jaxgt.baselines.designed import DesignedAgent
from jaxgt.baselines.esn import EsnAgent
from jaxgt.baselines.rtrl import RtrlAgent
from jaxgt.baselines.rtu import RtuAgent
from jaxgt.baselines.swifttd import SwiftTdAgent
from jaxgt.checks import JaxgtError
from jaxgt.envs.cards import RepeatFirst, RepeatPrevious
from jaxgt.envs.cartpole import CartPole
from jaxgt.envs.memory_chain import MemoryChain
from jaxgt.envs.mountaincar import MountainCar
from jaxgt.envs.rocksample import RockSample
from jaxgt.envs.tmaze import TMaze
from jaxgt.features.description import FeatureDescription, describe
from jaxgt.features.table import Features
from jaxgt.forecasting.forecast import Forecast, predict
from jaxgt.forecasting.recorded import RecordedLog
from jaxgt.io.states import load_agent, load_state, save_state
from jaxgt.learners.annealed import Learner
from jaxgt.learners.swifttd import SwiftTd
from jaxgt.learners.tidbd import Tidbd
from jaxgt.params import AgentParams
from jaxgt.problems.atari.problem import Atari
from jaxgt.problems.conditioning import TraceConditioning
from jaxgt.problems.frogs_eye import FrogsEye
from jaxgt.problems.ideal import IdealPredictor
from jaxgt.problems.patterning import NoisyPatterning, TracePatterning
from jaxgt.problems.signal import Signal
from jaxgt.problems.sounds import Sounds
from jaxgt.search.generator import Generator
from jaxgt.search.tester import Tester
from jaxgt.search.utility import reset_rows
from jaxgt.study.grids import grid
from jaxgt.study.job import Job, Setting
from jaxgt.study.prediction import prediction_study
from jaxgt.study.result import Result
from jaxgt.study.study import Study

__all__ = [
    "Agent",
    "AgentInfo",
    "AgentParams",
    "AgentState",
    "ArithmeticLstm",
    "ArithmeticUnit",
    "Atari",
    "BpttAgent",
    "CapsuleLayer",
    "CartPole",
    "CcnAgent",
    "DesignedAgent",
    "Dnc",
    "EsnAgent",
    "FeatureDescription",
    "Features",
    "Forecast",
    "FrogsEye",
    "Generator",
    "IdealPredictor",
    "JaxgtError",
    "Job",
    "Learner",
    "LeastSquaresAgent",
    "LeastSquaresParams",
    "LinearAgent",
    "Memory",
    "MemoryChain",
    "MountainCar",
    "NoisyPatterning",
    "RecordedLog",
    "RepeatFirst",
    "RepeatPrevious",
    "Result",
    "RockSample",
    "RtrlAgent",
    "RtuAgent",
    "Setting",
    "Signal",
    "Sounds",
    "StateBuilder",
    "Study",
    "SwiftTd",
    "SwiftTdAgent",
    "TMaze",
    "TapeMachine",
    "Tester",
    "ThesisAgent",
    "ThesisParams",
    "Tidbd",
    "TraceConditioning",
    "TracePatterning",
    "WideAgent",
    "__version__",
    "configure_cpu",
    "describe",
    "find_program",
    "grid",
    "load_agent",
    "load_state",
    "predict",
    "prediction_study",
    "reset_rows",
    "save_state",
]
