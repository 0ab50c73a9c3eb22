-- | Makes GHC recompile a module when cmmc or its options have changed.
--
-- A fingerprint of those is stored in a field of the module's interface. It is not passed as a flag for GHC to
-- compare, because GHCi would compare that too, and interpret the source instead of loading the object.
module Fingerprint (recompileIfStale, addFingerprint) where

import Control.Monad (unless, when)
import Control.Monad.IO.Class (liftIO)
import qualified Data.ByteString.Char8 as Bytes
import qualified Data.Map.Strict as Map
import GHC.Data.StringBuffer (hGetStringBuffer)
import GHC.Driver.Phases (HscSource (HsSrcFile))
import GHC.Driver.Pipeline
import GHC.Driver.Session
import GHC.Driver.Types
import GHC.Parser.Header (getImports)
import GHC.Types.SrcLoc (unLoc)
import GHC.Unit.Module (ModLocation (ml_hi_file, ml_obj_file), ModuleName)
import GHC.Utils.Binary (BinData, handleData, openBinMem, put_)
import System.Directory (doesFileExist, getFileSize)
import System.Environment (getEnv)
import System.FilePath ((<.>))
import System.IO (IOMode (ReadMode), SeekMode (AbsoluteSeek), hFileSize, hSeek, withBinaryFile)
import System.IO.Error (catchIOError)

getFingerprint :: IO Bytes.ByteString
getFingerprint = Bytes.pack <$> getEnv "CMMC_FINGERPRINT"

-- | GHC's own 'writeField' takes a megabyte for each, which the interfaces would keep for the whole build.
encodeField :: IO BinData
encodeField = do
  bytes <- getFingerprint
  handle <- openBinMem (2 * Bytes.length bytes)
  put_ handle bytes
  handleData handle

-- | The bytes are searched, which needs no session and works on an interface of any age or way.
hasFingerprint :: ModuleName -> CompPipeline Bool
hasFingerprint name = do
  path <- ml_hi_file <$> getLocation HsSrcFile name
  liftIO $ do
    exists <- doesFileExist path
    if exists then Bytes.isInfixOf <$> getFingerprint <*> readTail path else pure False

-- | The extensible fields end an interface. What precedes them may be large, since it includes string literals.
readTail :: FilePath -> IO Bytes.ByteString
readTail path = withBinaryFile path ReadMode $ \handle -> do
  size <- hFileSize handle
  hSeek handle AbsoluteSeek (max 0 (size - maxFieldBytes))
  Bytes.hGetContents handle
  where
    maxFieldBytes = 1024 * 1024

-- | An empty object is a placeholder. Its date does not make it stale if the source is dated 1970 too.
isCurrent :: ModuleName -> CompPipeline Bool
isCurrent name = do
  object <- ml_obj_file <$> getLocation HsSrcFile name
  isPlaceholder <- liftIO $ ((== 0) <$> getFileSize object) `catchIOError` const (pure False)
  if isPlaceholder then pure False else hasFingerprint name

-- | Runs after preprocessing, whose flags GHC retains for the module. GHC itself reports an invalid header.
recompileIfStale :: FilePath -> CompPipeline ()
recompileIfStale preprocessed = do
  flags <- getDynFlags
  PipeEnv {src_basename = base, src_suffix = suffix} <- getPipeEnv
  when (isObjectTarget (hscTarget flags)) $ do
    header <- liftIO $ hGetStringBuffer preprocessed >>= \text -> getImports flags text preprocessed (base <.> suffix)
    current <- either (const (pure False)) (\(_, _, name) -> isCurrent (unLoc name)) header
    unless current $ setDynFlags (gopt_set flags Opt_ForceRecomp)

-- | GHC leaves the old interface in place if the new one has its hash, which does not cover the fingerprint.
addFingerprint :: ModuleName -> HscStatus -> CompPipeline HscStatus
addFingerprint name status = do
  current <- hasFingerprint name
  let partial = hscs_partial_iface status
  contents <- liftIO encodeField
  let fields = ExtensibleFields (Map.insert "cmmc" contents (getExtensibleFields (mi_ext_fields partial)))
  pure
    status
      { hscs_partial_iface = partial {mi_ext_fields = fields},
        hscs_old_iface_hash = if current then hscs_old_iface_hash status else Nothing
      }
