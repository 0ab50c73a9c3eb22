{-# LANGUAGE GADTs #-}

-- | GHC with a meter, for the benchmark. It runs one of GHC's own back ends, or cmmc's if cmmc-ghc has started it.
--
-- It writes two numbers to the file that CMMC_BENCH_REPORT names: the seconds of CPU that it and its tools spent on
-- anything but turning raw Cmm into objects, and its own peak memory in kilobytes.
module Main (main) where

import Buffer (withBuffer)
import Channel
import Control.Monad (unless)
import Control.Monad.IO.Class (liftIO)
import Data.IORef
import Data.Int (Int64)
import qualified Data.Map as Map
import Data.Maybe (fromMaybe)
import Encode (newEncoder, putGroup)
import Foreign (Ptr, allocaArray, peekArray)
import Foreign.C (CInt (..))
import GHC.Cmm
import GHC.Cmm.Dataflow.Block (C, O)
import GHC.Cmm.Info (cmmToRawCmm)
import GHC.Cmm.Switch (mkSwitchTargets, switchTargetsToList)
import GHC.Cmm.Utils (mapGraphNodes)
import GHC.Data.Stream (Stream (..))
import GHC.Driver.Hooks
import GHC.Driver.Phases (Phase (..))
import GHC.Driver.Pipeline
import GHC.Driver.Session (DynFlags)
import Hooks (newCmmcHooks)
import Session (runSession)
import System.Environment (getEnv, lookupEnv)
import System.Exit (ExitCode (ExitSuccess), exitFailure)
import System.Posix.Process (exitImmediately)

foreign import ccall unsafe getrusage :: CInt -> Ptr Int64 -> IO CInt

-- | The fields of struct rusage, for this process (0) or the children that it has waited for (-1).
usage :: CInt -> IO [Int64]
usage who = allocaArray 18 $ \fields -> getrusage who fields >> peekArray 5 fields

microseconds :: IO Int64
microseconds = sum . concatMap (zipWith (*) [1000000, 1, 1000000, 1]) <$> mapM usage [0, -1]

-- | The back end's total so far, less the time of the last start while it runs.
type Meter = IORef Int64

start, stop :: Meter -> IO ()
start meter = microseconds >>= \now -> modifyIORef' meter (subtract now)
stop meter = microseconds >>= \now -> modifyIORef' meter (+ now)

-- | Counts the time that the consumer of the stream takes. Each group is evaluated first, by a discarded encoding,
-- so that no back end is charged for the front end's unevaluated thunks.
metered :: Meter -> DynFlags -> Stream IO RawCmmGroup a -> Stream IO RawCmmGroup a
metered meter flags groups = Stream $ do
  next <- runStream groups
  case next of
    Left result -> pure (Left result)
    Right (group, rest) -> do
      withBuffer $ \scratch -> newEncoder flags scratch >>= (`putGroup` map withSmallSwitches group)
      start meter
      pure (Right (group, Stream (stop meter >> runStream (metered meter flags rest))))

-- | The encoder writes a switch as a table. For LLVM, GHC leaves switches that span the whole range of a word.
withSmallSwitches :: RawCmmDecl -> RawCmmDecl
withSmallSwitches (CmmProc tables name live graph) = CmmProc tables name live (mapGraphNodes (id, id, renumber) graph)
  where
    renumber :: CmmNode O C -> CmmNode O C
    renumber (CmmSwitch value targets) =
      let cases = Map.fromList (zip [0 ..] (switchTargetsToList targets))
       in CmmSwitch value (mkSwitchTargets False (0, toInteger (Map.size cases)) Nothing cases)
    renumber exit = exit
withSmallSwitches statics = statics

withMeter :: Meter -> Hooks -> Hooks
withMeter meter base =
  base
    { cmmToRawCmmHook = Just $ \flags _ groups -> metered meter flags <$> cmmToRawCmm flags groups,
      runPhaseHook = Just $ \step input flags -> do
        fromC <- (== "c") . src_suffix <$> getPipeEnv
        let run = fromMaybe runPhase (runPhaseHook base) step input flags
        case step of
          RealPhase tool
            | tool `elem` [LlvmOpt, LlvmLlc, LlvmMangle, As False] && not fromC ->
              liftIO (start meter) *> run <* liftIO (stop meter)
          _ -> run
    }

main :: IO ()
main = do
  meter <- newIORef 0
  report <- getEnv "CMMC_BENCH_REPORT"
  peer <- (== Nothing) <$> lookupEnv "CMMC_GHC_MAIN"
  channel <- if peer then pure Nothing else Just <$> openChannel
  let sending open = open {submitRequest = \buffers -> start meter *> submitRequest open buffers <* stop meter}
  chosenHooks <- maybe (pure emptyHooks) (newCmmcHooks . sending) channel
  runSession (withMeter meter chosenHooks) $
    maybe (pure True) awaitAll channel >>= (`unless` exitFailure)
  others <- (-) <$> microseconds <*> readIORef meter
  peak <- last <$> usage 0
  writeFile report (unwords [show (fromIntegral others / 1e6 :: Double), show peak])
  -- What happens after the report is charged to the back end, so the runtime's last collection must not.
  exitImmediately ExitSuccess
