-- | The pipes to cmmc. Requests are written to descriptor 3 and numbered in order.
-- Replies arrive on descriptor 4, in any order.
module Channel (Channel (..), openChannel) where

import Buffer
import Control.Concurrent
import Control.Exception (AsyncException (UserInterrupt))
import Control.Monad (when)
import Data.Foldable (toList)
import Data.IORef
import Data.Int (Int32)
import Data.Sequence (Seq, index, (|>))
import Foreign.Marshal (allocaArray, peekArray, with)
import GHC.Utils.Panic (GhcException (ProgramError), throwGhcExceptionIO)
import System.IO
import System.IO.Error (catchIOError)
import System.Posix.IO (FdOption (CloseOnExec), fdToHandle, setFdOption)
import System.Posix.Types (Fd)

data Channel = Channel
  { -- | Sends the buffers as one request. The returned action waits for the reply and reports whether it succeeded.
    submitRequest :: [Buffer] -> IO (IO Bool),
    -- | Waits for every request so far, and reports whether all succeeded.
    awaitAll :: IO Bool
  }

type RequestResults = IORef (Seq (MVar Bool))

-- | If cmmc exits, the calling thread receives 'UserInterrupt', so that GHC cleans up and stops.
openChannel :: IO Channel
openChannel = do
  requests <- openInherited 3 >>= newMVar
  replies <- openInherited 4
  results <- newIORef mempty
  caller <- myThreadId
  _ <- forkIO (receiveReplies replies results >> throwTo caller UserInterrupt)
  pure
    Channel
      { submitRequest = withMVar requests . sendRequest results,
        awaitAll = readIORef results >>= fmap and . mapM readMVar . toList
      }

openInherited :: Fd -> IO Handle
openInherited descriptor = setFdOption descriptor CloseOnExec True >> fdToHandle descriptor

-- | A request's length is a signed 32-bit word.
maxRequestBytes :: Int
maxRequestBytes = 2000000000

sendRequest :: RequestResults -> [Buffer] -> Handle -> IO (IO Bool)
sendRequest results buffers requests = do
  chunks <- mapM getBufferContents buffers
  let byteCount = sum (map snd chunks)
  when (byteCount > maxRequestBytes) . throwGhcExceptionIO . ProgramError $
    "this module has " ++ show byteCount ++ " bytes of Cmm and data; the limit is " ++ show maxRequestBytes ++ " (2 GB)"
  result <- newEmptyMVar
  atomicModifyIORef' results $ \earlier -> (earlier |> result, ())
  with (fromIntegral byteCount :: Int32) $ \size -> hPutBuf requests size 4
  mapM_ (uncurry (hPutBuf requests)) chunks
  hFlush requests
  pure (readMVar result)

-- | Returns once the pipe is closed.
receiveReplies :: Handle -> RequestResults -> IO ()
receiveReplies replies results = do
  reply <- allocaArray 2 $ \memory -> do
    size <- hGetBuf replies memory 8 `catchIOError` const (pure 0)
    peekArray (size `div` 4) memory
  case reply :: [Int32] of
    [number, succeeded] -> do
      result <- (`index` fromIntegral number) <$> readIORef results
      putMVar result (succeeded /= 0)
      receiveReplies replies results
    _ -> pure ()
